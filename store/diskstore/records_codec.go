package diskstore

import (
	"encoding/binary"

	"github.com/rollcap/rollcap/store"
)

// A payload of the record file is a time, and then for each edit this header and the value.
type recordEditHeader struct {
	Set        [8]byte
	ID         store.RecordID
	Life       int64
	ValueBytes uint32
}

func encodeRecordEdits(edits []store.RecordEdit, at int64) []byte {
	payload := binary.LittleEndian.AppendUint64(nil, uint64(at))
	for _, edit := range edits {
		header := recordEditHeader{[8]byte([]byte(edit.Set)), edit.ID, edit.Life, uint32(len(edit.Value))}
		payload, _ = binary.Append(payload, binary.LittleEndian, header) // the header has a fixed size
		payload = append(payload, edit.Value...)
	}
	return payload
}

// decodeRecordEdits returns edits whose values share memory with the payload.
func decodeRecordEdits(payload []byte) (edits []store.RecordEdit, at int64, ok bool) {
	if len(payload) < 8 {
		return nil, 0, false
	}
	at, payload = int64(binary.LittleEndian.Uint64(payload)), payload[8:]
	for len(payload) > 0 {
		var header recordEditHeader
		n, err := binary.Decode(payload, binary.LittleEndian, &header)
		if err != nil || int64(header.ValueBytes) > int64(len(payload)-n) {
			return nil, 0, false
		}
		end := n + int(header.ValueBytes)
		edits = append(edits, store.RecordEdit{Set: string(header.Set[:]), ID: header.ID, Value: payload[n:end], Life: header.Life})
		payload = payload[end:]
	}
	return edits, at, true
}
