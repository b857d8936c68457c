package policy_test

import (
	"strings"
	"testing"

	"github.com/rollcap/rollcap/policy"
)

func TestAPhoneFieldWithoutItsTablesNamesTheImport(t *testing.T) {
	_, err := policy.Parse("p.yaml", []byte("policies: {p: {fields: {to: phone}, rules: [{key: to, limit: 1, window: 1s}]}}"))
	if err == nil || !strings.Contains(err.Error(), `import _ "github.com/rollcap/rollcap/keys/phone"`) {
		t.Errorf("got %v", err)
	}
}
