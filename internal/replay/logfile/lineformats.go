package logfile

import (
	"slices"
	"sync"
)

// A lineSpec describes a format whose lines have their parts in fixed places.
type lineSpec struct {
	format Format
	// title and example are for messages.
	title, example string
	// sections follow one another in a line. Each lists templates, of which the first
	// that matches is taken; "" makes a section optional. A line that fails the first
	// section is not in the format, and one that fails a later section is damaged.
	sections [][]string
	// hasOtherLines says that the program writes other messages to the same log.
	hasOtherLines bool
	// forwarded takes ip from the start of forwarded_for, or failing that from peer.
	forwarded bool
	// isChoice says that the format has no ip, as the user must choose among its
	// addresses. A log is in it only if some line matches its very first template.
	isChoice bool
	// literalDash is as in [layout].
	literalDash bool
}

// lineFormats returns the formats in the order that settles a tie in detection. Of
// those that share a name, the last is the usual one.
var lineFormats = sync.OnceValue(func() (formats []*lineFormat) {
	for _, spec := range []lineSpec{
		twoAddressLog, accessLog, networkBalancer, classicBalancer, applicationBalancer, haproxyConnections, haproxy, envoy, sshd,
	} {
		formats = append(formats, spec.compile())
	}
	return formats
})

// accessLog is the common and combined formats of Apache and nginx, and what people
// usually add to them.
var accessLog = lineSpec{
	format: AccessLog, title: "an access log", example: "192.0.2.1 - - [01/Mar/2024:09:30:00 +0000]",
	sections: append([][]string{{
		`<ip:list> - <user> [<time:time>]`,
		`<vhost> <ip:addresses> <ident> <user:text> [<time:time>]`,
		`<ip:addresses> - [<forwarded_for:text>] - <user> [<time:time>]`,
		`<vhost:host> - - <user> [<time:time>]`,
		`<ip:list> - - <user> [<time:time>]`,
		`<ip:list> - <user:text> [<time:time>]`,
		`<ip:addresses> <vhost:host> - <user:text> [<time:time>]`,
		`<vhost> <ip:list> - <user:text> [<time:time>]`,
		`<ip:list> <ident> <user> [<time:time>]`,
	}}, accessLogRest...),
}

var accessLogRest = [][]string{
	{
		` "<request:request>"`,
		` "<vhost:host>" "<request>"`,
		` "<_>" "<request:request>"`,
		` "<_>" "<_>" "<request:request>"`,
		// No request line was found, so the request is not HTTP.
		` "<_>" "<request:nonumber>"`,
		` "<request>"`,
		` <vhost:host> "<request>"`,
	},
	{` <status:number>`, ` "<status:number>"`},
	{` <bytes:number>`, ` "<bytes:number>"`},
	{` "<referer>"`},
	{` "<user_agent>"`},
	{` "<forwarded_for>"`},
}

// twoAddressLog starts every line with two addresses, or lists of them. Either could be
// the client's, so the user has to choose.
var twoAddressLog = lineSpec{
	format: AccessLog, title: "an access log that starts with two addresses", isChoice: true,
	example: "192.0.2.1 198.51.100.1 - - [01/Mar/2024:09:30:00 +0000]",
	sections: append([][]string{{
		`<first_address:bare> <second_address:addresses> <ident> <user:text> [<time:time>]`,
		`<first_address:bare> - - <user> [<time:time>]`,
		`- <second_address:addresses> <ident> <user:text> [<time:time>]`,
	}}, accessLogRest...),
}

// balancerRequest is what AWS's application and classic load balancers log alike.
var balancerRequest = [][]string{
	{` <target> <request_processing_time:number> <target_processing_time:number> <response_processing_time:number>`},
	{` <status:number> <target_status:number> <received_bytes:number> <bytes:number>`},
	{` "<request>"`},
	{` "<user_agent>"`},
	{` <ssl_cipher> <ssl_protocol>`},
}

var applicationBalancer = lineSpec{
	format: ELB, title: "a load balancer's log", example: "https 2024-03-01T09:30:00.000000Z app/name/id 192.0.2.1:50000",
	sections: slices.Concat([][]string{{`<type> <time:time> <elb> <ip:peer>`}}, balancerRequest, [][]string{
		{` <target_group_arn> "<trace_id>"`},
		{` "<host>" "<chosen_cert_arn>"`},
		{` <matched_rule_priority>`},
		{` <request_creation_time>`},
		{` "<actions_executed>"`},
		{` "<redirect_url>"`},
		{` "<error_reason>"`},
	}),
}

var classicBalancer = lineSpec{
	format: ELB, title: "a load balancer's log", example: "2024-03-01T09:30:00.000000Z name 192.0.2.1:50000",
	sections: append([][]string{{`<time:time> <elb> <ip:peer>`}}, balancerRequest...),
}

// networkBalancer has a line for each TLS connection.
var networkBalancer = lineSpec{
	format: ELB, title: "a load balancer's log", example: "tls 2.0 2024-03-01T09:30:00 net/name/id listener 192.0.2.1:50000",
	sections: [][]string{
		{`tls <_:number> <time:time> <elb> <listener> <ip:peer>`},
		{` <target> <_:number> <_:number> <received_bytes:number> <bytes:number>`},
		{` <_> <chosen_cert_arn> <_> <ssl_cipher> <ssl_protocol> <_> <host>`},
	},
}

// haproxy is the formats of the options httplog, httpslog and tcplog.
var haproxy = lineSpec{
	format: HAProxy, title: "HAProxy's log", hasOtherLines: true,
	sections: [][]string{
		{`<ip:peer> [<time:time>] <frontend> <backend>/<server>`},
		{` <timers:number>`, ` <host> <timers:number>`},
		{
			` <status:number> <bytes:number> <request_cookie> <response_cookie> <termination_state> <_:number> <_:number>`,
			` <bytes:number> <termination_state> <_:number> <_:number>`,
		},
		{` {}`, ` {<captured_headers:text>}`, ``},
		{` {}`, ` {<_:text>}`, ``},
		// HAProxy cuts a long line short, inside its request.
		{` "<request>"`, ` "<request:rest>`},
	},
}

// haproxyConnections is what HAProxy logs when no option chooses a format.
var haproxyConnections = lineSpec{
	format: HAProxy, title: "HAProxy's log", hasOtherLines: true,
	sections: [][]string{{`Connect from <ip:peer> to <_> (<frontend>/<_>)`}},
}

const envoySizes = ` <received_bytes:number> <bytes:number> <duration:number> <upstream_time:number>`

// envoy is Envoy's default format, and those of Istio, which add to it.
var envoy = lineSpec{
	format: Envoy, title: "Envoy's log", hasOtherLines: true, forwarded: true,
	sections: [][]string{
		{`[<time:time>] "<request>" <status:number> <response_flags>`},
		{envoySizes, ` <response_code_details> <_> "<_>"` + envoySizes, ` "<_>" "<_>"` + envoySizes, ` "<_>"` + envoySizes},
		{` "<forwarded_for>"`},
		{` "<user_agent>"`},
		{` "<request_id>" "<host>" "<upstream_host>"`},
		{` <upstream_cluster> <_> <_> <peer:peer>`, ``},
	},
}

const sshdClient = ` from <ip> port <port:number>`

// sshd is the line that OpenSSH logs for the result of each attempt. An unknown user's
// name is the client's to choose, and may imitate the rest of the line, or be empty.
var sshd = lineSpec{
	format: SSHD, title: "sshd's log", hasOtherLines: true, literalDash: true,
	sections: [][]string{{
		`Failed <result=failed><method> for invalid user <user:longtext>` + sshdClient,
		`Failed <result=failed><method> for invalid user<user="">` + sshdClient,
		`Failed <result=failed><method> for illegal user <user:longtext>` + sshdClient,
		`Failed <result=failed><method> for <user:text>` + sshdClient,
		`Accepted <result=accepted><method> for <user:text>` + sshdClient,
	}},
}
