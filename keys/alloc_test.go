package keys

import "testing"

func TestOrdinaryInputDoesNotAllocate(t *testing.T) {
	buf := make([]byte, 0, 64)
	for name, call := range map[string]func(){
		"Email":                func() { _, _ = Email("kai.lee@my-mail.test") },
		"AppendEmail":          func() { _, _ = AppendEmail(buf, "Kai.Lee+news@GoogleMail.com") },
		"AppendEmail, long":    func() { _, _ = AppendEmail(buf, "kai@a-domain-too-long-for-a-stack-string.mail.test") },
		"AppendEmail, Unicode": func() { _, _ = AppendEmail(buf, "Jürgen.用户+news@Bücher.test") },
		"Username":             func() { _, _ = Username("kai.lee") },
		"AppendUsername":       func() { _, _ = AppendUsername(buf, "Kai.Lee") },
		"Address":              func() { _, _ = Address("198.51.100.23") },
		"Address with port":    func() { _, _ = Address("198.51.100.23:52114") },
		"AppendAddress":        func() { _, _ = DefaultIPv6Prefix.AppendAddress(buf, "2001:db8::1") },
		"AppendJoin":           func() { _, _ = AppendJoin(buf, "alice", "198.51.100.23") },
	} {
		allocs := testing.AllocsPerRun(10, call)
		if allocs != 0 {
			t.Errorf("%s allocates %v times, want 0", name, allocs)
		}
	}
}
