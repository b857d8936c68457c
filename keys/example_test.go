package keys_test

import (
	"errors"
	"fmt"

	"github.com/rollcap/rollcap/keys"
)

func ExampleEmail() {
	for _, typed := range []string{" Kai+bank@Mail.test ", "k.a.i@googlemail.com", "kai@bücher.test"} {
		key, _ := keys.Email(typed)
		fmt.Println(key)
	}
	_, err := keys.Email("kai")
	fmt.Println(errors.Is(err, keys.ErrEmail), err)
	// Output:
	// kai@mail.test
	// kai@gmail.com
	// kai@xn--bcher-kva.test
	// true not an email address: it has no @
}

func ExampleAddress() {
	for _, remote := range []string{"192.0.2.1:52114", "::ffff:192.0.2.1", "[2001:db8:0:1aa::7]:443"} {
		key, _ := keys.Address(remote)
		fmt.Println(key)
	}
	// Output:
	// 192.0.2.1
	// 192.0.2.1
	// 2001:db8:0:100::/56
}

func ExampleIPv6Prefix() {
	fmt.Println(keys.IPv6Prefix(64).Address("2001:db8:0:1aa::7"))
	// Output: 2001:db8:0:1aa::/64 <nil>
}

func ExampleJoin() {
	fmt.Println(keys.Join("ab", "c"))
	fmt.Println(keys.Join("a", "bc"))
	_, err := keys.Join("a", "")
	fmt.Println(err)
	// Output:
	// 2:ab1:c <nil>
	// 1:a2:bc <nil>
	// a part of the key is empty
}
