package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

func printHeader(cells ...string) {
	printRow(cells...)
	fmt.Println("|" + strings.Repeat("---|", len(cells)))
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func fixed(value float64, decimals int) string { return fmt.Sprintf("%.*f", decimals, value) }

// median returns the median of one figure of each item.
func median[T any](items []T, figure func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = figure(item)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func geometricMean(values []float64) float64 {
	var sum float64
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}
