package procmem

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestOnlyOneCollectionIsPostponed(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	PostponeCollection()
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		runtime.GC()
		metrics.Read(percent)
		if percent[0].Value.Uint64() == 25 {
			return
		}
	}
	t.Errorf("the collector is still at %d%%", percent[0].Value.Uint64())
}
