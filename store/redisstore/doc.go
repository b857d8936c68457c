// Package redisstore keeps rollcap's logs in Redis or Valkey, so that every instance of
// a service shares one exact limit. It works with one server, a primary that Sentinels
// watch, or a cluster, from Redis 7.0 on. Start with [Open].
//
// Concurrent calls share one run of a script, which is never sent twice. An admission
// is acknowledged once the primary's connected replicas have it.
// docs/reference/redis.md says what survives a failover or a restart.
//
// # Reading the source
//
// A call takes this path from a ledger to the script and back:
//
//  1. The ledger, which the shared stores have in common, makes a request that names
//     each log by its digest, and passes it to backend.Do (backend.go).
//  2. If one script call can reach the logs (crossslots.go), as it always can on one
//     server, the request is one step (step.go). Otherwise it takes a step in each slot
//     (split.go), and holds make those steps all or nothing (holds.go, confirm.go).
//  3. The step joins the queue of the slot's primary (route.go, node.go).
//  4. The queue sends the waiting steps as one script call, and waits for the replicas
//     (flush.go, scriptcall.go, input.go, encode.go).
//  5. lua/batch.lua judges each check, and records the step in all its logs or in none.
//     A new mode of check goes in encode.go and lua/check.lua.
//  6. The reply's verdicts are written to the caller's checks (reply.go).
//
// Apart from calls, the store watches each primary (watch.go). It checks the server's
// settings (settings.go), its replicas (replicas.go), that no failover has replaced it
// (failover.go, sentinels.go), and that it has lost no data (losses.go).
package redisstore
