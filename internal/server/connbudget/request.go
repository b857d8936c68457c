package connbudget

import "bytes"

// bufferBytes is the size of the buffers through which net/http reads and writes.
const bufferBytes = 4 << 10

// A request has the cost of the HTTP/1 request that a connection has under way.
type request struct {
	cost int64
	// ahead is for the lines in the read buffer, which may be the next request's headers.
	ahead  int64
	inBody bool
	// watchSkipped is set by [Conn.skipsWatch].
	watchSkipped bool
}

func (r *request) received(data []byte) {
	r.cost += int64(len(data)) * byteCost
	if !r.inBody {
		r.cost += lines(data) * headerCost
	}
	r.ahead = lines(data[max(len(data)-bufferBytes, 0):]) * headerCost
}

func lines(data []byte) int64 { return int64(bytes.Count(data, []byte{'\n'})) }
