#!lua flags=no-writes,allow-cross-slot-keys
-- Returns 1 if the script runs on a node of a cluster, which refuses it any key of another
-- node. A shard behind a proxy that only looks like a cluster might store such a key.

return string.find(redis.call('INFO', 'cluster'), 'cluster_enabled:1', 1, true) and 1 or 0
