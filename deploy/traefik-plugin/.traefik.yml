displayName: rollcap's RateLimit headers
type: middleware
import: rollcapheaders
summary: Shows a client the RateLimit headers that forwardAuth got from rollcap.
testData: {}
