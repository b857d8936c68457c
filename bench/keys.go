package main

import (
	"github.com/rollcap/rollcap/keys"
	"github.com/rollcap/rollcap/keys/phone"
)

func measureKeys() {
	printHeader("Call", "ns", "Allocations")
	buf := make([]byte, 0, 64)
	appendEmail := func(address string) (string, error) {
		_, err := keys.AppendEmail(buf, address)
		return "", err
	}
	joinAddress := func(account string) (string, error) { return keys.Join(account, "198.51.100.23") }
	inBritain := func(number string) (string, error) { return phone.Number(number, "GB") }
	domains, n := spelling{"jürgen@bücher", ".test"}.stream(loadKeys, func(i int) int { return i }), 0
	newDomain := func(string) (string, error) {
		n++
		return keys.Email(domains.at(n))
	}
	for _, c := range []struct {
		name, input string
		fold        func(string) (string, error)
	}{
		{"Email, plain", "kai.lee@mail.test", keys.Email},
		{"Email, 44 characters", "accounts.receivable@eu.example-holdings.test", keys.Email},
		{"Email, capitals", "Kai.Lee@Mail.test", keys.Email},
		{"AppendEmail, capitals", "Kai.Lee@Mail.test", appendEmail},
		{"Email, plus tag", "kai.lee+bank@mail.test", keys.Email},
		{"Email, Gmail with a dot", "kai.lee@gmail.com", keys.Email},
		{"Email, international", "jürgen@bücher.test", keys.Email},
		{"Email, Chinese", "用户@例子.test", keys.Email},
		{"Email, international, on ever new domains", "", newDomain},
		{"Username, ASCII", "kai.lee", keys.Username},
		{"Username, ASCII with capitals", "Kai.Lee", keys.Username},
		{"Username, international", "Jürgen", keys.Username},
		{"Phone, international", "+44 20 7946 0123", inBritain},
		{"Phone, national", "020 7946 0123", inBritain},
		{"Address, IPv4", "198.51.100.23:52114", keys.Address},
		{"Address, IPv6", "[2001:db8:0:1aa::7]:52114", keys.Address},
		{"Join, two parts", "kai.lee@mail.test", joinAddress},
	} {
		measureCall(c.name, &driver{keys: spreads[0].stream(), allow: func(string) bool {
			_, err := c.fold(c.input)
			return err == nil
		}}, allowedShort)
	}
}
