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

func TestADashInAConditionMatchesAMissingValue(t *testing.T) {
	options := fields("n")
	options.Where = []Condition{{Field: "user", Values: []string{"-", "kai"}}}
	runLogCases(t, []logCase{{"csv", "time,n,user\n1,a,-\n2,b,kai\n3,c,mira", options,
		lines(`2 1000000 ["a"] 1`, `3 2000000 ["b"] 1`, "passed over 0 and 1")}})
}

func TestAConditionWithManyValues(t *testing.T) {
	c, err := ParseCondition("user=a,b,c,d,e,f,g,h,i,-")
	if err != nil || !c.Matches("a") || !c.Matches("i") || !c.Matches("") || c.Matches("j") {
		t.Errorf("got %v, %v", c, err)
	}
}
