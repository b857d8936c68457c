package logfile

import "testing"

func TestParseCondition(t *testing.T) {
	c, err := ParseCondition(" status = 401, 403,")
	if err != nil || c.String() != "status=401,403," || !c.Matches("403") || !c.Matches("") || c.Matches("40") {
		t.Errorf("got %q, %v", c, err)
	}
	for _, text := range []string{"", "status", "=401", "status!=200"} {
		if c, err := ParseCondition(text); err == nil {
			t.Errorf("%q: got %q, want an error", text, c)
		}
	}
}
