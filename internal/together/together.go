// Package together runs pieces of work of which some may wait, so that none waits for another.
package together

import (
	"sync"
	"sync/atomic"
)

// Each calls do for every item, in no order, and returns when all are done.
//
// Each worker starts the next before it takes an item, so there are only as many goroutines
// as items that wait. Most items that do not wait cost no goroutine.
func Each[T any](items []T, do func(T)) {
	var taken atomic.Int64
	var undone sync.WaitGroup
	var work func()
	work = func() {
		if int(taken.Load())+1 < len(items) {
			go work()
		}
		for {
			next := int(taken.Add(1)) - 1
			if next >= len(items) {
				return
			}
			do(items[next])
			undone.Done()
		}
	}
	undone.Add(len(items))
	work()
	undone.Wait()
}
