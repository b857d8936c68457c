openapi: 3.0.3
info:
  title: rollcap
  version: "1"
  description: >
    Exact sliding-window rate limits. Only a 200 from allow or reserve, a 204 from
    auth, or a batch result with `allowed` true, is an admission. Replies may gain members.
servers:
  - url: /
security:
  - {}
  - token: []
paths:
  /v1/policies/{name}/allow:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: allow
      summary: Judge a request and, if it fits every rule, record it in all
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Decision"}
        "429": {$ref: "#/components/responses/Refusal"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/peek:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: peek
      summary: Answer as allow would, and change nothing
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                fields: {$ref: "#/components/schemas/Fields"}
                cost: {$ref: "#/components/schemas/Cost"}
                explain: {$ref: "#/components/schemas/Explain"}
      responses:
        "200": {$ref: "#/components/responses/Decision"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/reserve:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: reserve
      summary: Allow, with a ticket that refunds or settles the admission
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200":
          description: The request is admitted.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Decision"
                  - $ref: "#/components/schemas/Ticket"
        "429": {$ref: "#/components/responses/Refusal"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/refund:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: refund
      summary: Take back a reserved admission, on any instance
      description: >
        After a refund, a reset or expiry it does nothing, so it is safe to retry. A
        ticket is a 400 if the policy no longer has any of its rules.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Ticket"}
      responses:
        "200":
          description: What was taken back.
          content:
            application/json:
              schema:
                type: object
                required: [refunded]
                properties:
                  refunded:
                    description: The rules from which an entry was taken back; empty if it was already refunded, reset or expired.
                    type: array
                    items: {type: string}
              example: {refunded: [email]}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/settle:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: settle
      summary: Replace a reservation's estimate with its true cost, on any instance
      description: >
        It is never refused, so a key can go into debt. Within the policy's repeat_window a
        second settle does nothing, so it is safe to retry. It is a 400 if it gives none
        of the ticket's rules a true cost.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [ticket]
              additionalProperties: false
              properties:
                ticket: {type: string, minLength: 1}
                cost:
                  description: The true cost in the rules that count a request's own cost.
                  type: integer
                  format: int64
                  minimum: 0
                fields: {$ref: "#/components/schemas/Fields"}
            example: {ticket: TICKET, fields: {tokens: 1300}}
      responses:
        "200":
          description: The reservation is settled.
          content:
            application/json:
              schema:
                type: object
                required: [settled, repeated]
                properties:
                  settled:
                    description: The rules that this call gave a true cost; empty for a repeat.
                    type: array
                    items: {type: string}
                  repeated:
                    description: The reservation was already settled, and nothing was changed.
                    type: boolean
                  degraded:
                    description: The reservation was judged locally, so its true cost is only in this instance's memory.
                    type: boolean
              example: {settled: [tokens], repeated: false}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/charge:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: charge
      summary: Record a request's cost in the rules that charge afterwards
      description: >
        It is never refused, so a key can go into debt. It is a 400 if the policy has no
        such rule.
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200":
          description: The room that the charge has left.
          content:
            application/json:
              schema:
                allOf:
                  - $ref: "#/components/schemas/Decision"
                  - type: object
                    required: [charged]
                    properties:
                      charged:
                        description: The rules in which this call recorded a cost; empty for a repeat.
                        type: array
                        items: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/batch:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: batch
      summary: Judge several requests, each on its own, as if in order
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [requests]
              additionalProperties: false
              properties:
                requests:
                  type: array
                  minItems: 1
                  maxItems: 1000
                  items:
                    type: object
                    additionalProperties: false
                    properties:
                      fields: {$ref: "#/components/schemas/Fields"}
                      cost: {$ref: "#/components/schemas/Cost"}
                      id: {$ref: "#/components/schemas/ID"}
                      explain: {$ref: "#/components/schemas/Explain"}
                      peek: {description: A peek takes no id., type: boolean, default: false}
      responses:
        "200":
          description: A result for each request, in order.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results:
                    type: array
                    items:
                      oneOf:
                        - $ref: "#/components/schemas/Decision"
                        - $ref: "#/components/schemas/Failure"
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/reset:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: reset
      summary: Forget the entries and bans of the keys that have these fields, on every instance
      security:
        - adminToken: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                fields: {$ref: "#/components/schemas/Fields"}
                rules:
                  description: By default, every rule whose key includes all the fields given.
                  type: array
                  items: {type: string}
                reason: {$ref: "#/components/schemas/Reason"}
      responses:
        "200":
          description: The rules that were reset.
          content:
            application/json:
              schema:
                type: object
                required: [reset]
                properties:
                  reset: {type: array, minItems: 1, items: {type: string}}
                  still_blocked_in:
                    description: The rules in which an override blocks this key. A reset does not lift it.
                    type: array
                    items: {type: string}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/override:
    parameters: [$ref: "#/components/parameters/name"]
    post:
      operationId: override
      summary: Give a key its own limit for a while, or lift that, on every instance
      description: It is a 400 if it would change no rule.
      security:
        - adminToken: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [limit]
              additionalProperties: false
              properties:
                fields: {$ref: "#/components/schemas/Fields"}
                rules:
                  description: By default, the rules keyed on exactly the fields given.
                  type: array
                  items: {type: string}
                limit:
                  description: 0 blocks the key, and null lifts its override.
                  anyOf:
                    - {type: integer, format: int64, minimum: 0, maximum: 1000000000, nullable: true}
                    - {type: string, enum: [unlimited]}
                for:
                  description: How long it lasts, up to 366d. It is needed unless limit is null.
                  type: string
                override_id:
                  description: The id of an override to lift, in place of fields and rules.
                  type: string
                reason: {$ref: "#/components/schemas/Reason"}
            example: {fields: {account: kai}, limit: 0, for: 24h, reason: ticket 4411}
      responses:
        "200":
          description: The key's override in each rule, or the rules in which it was lifted.
          content:
            application/json:
              schema:
                type: object
                minProperties: 1
                properties:
                  overrides: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Override"}}
                  lifted: {type: array, minItems: 1, items: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/overrides:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      operationId: listOverrides
      summary: The run-time overrides in force
      security:
        - adminToken: []
      responses:
        "200":
          description: The overrides, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [overrides]
                properties:
                  overrides: {type: array, items: {$ref: "#/components/schemas/Override"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/refusals:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      operationId: listRefusals
      summary: The keys refused most, and most lately, in the last hour
      security:
        - adminToken: []
      responses:
        "200":
          description: The two lists.
          content:
            application/json:
              schema:
                type: object
                required: [most, recent, this_instance_only]
                properties:
                  most: {type: array, maxItems: 50, items: {$ref: "#/components/schemas/RefusedKey"}}
                  recent: {type: array, maxItems: 50, items: {$ref: "#/components/schemas/RefusedKey"}}
                  this_instance_only:
                    description: Other instances' refusals are left out, because there is no --secret or the store is down.
                    type: boolean
        default: {$ref: "#/components/responses/Problem"}
  /v1/audit:
    get:
      operationId: listAudit
      summary: The latest resets and overrides
      security:
        - adminToken: []
      parameters:
        - {name: policy, in: query, description: Only this policy's., schema: {type: string}}
        - {name: count, in: query, schema: {type: integer, format: int32, minimum: 1, maximum: 10000, default: 100}}
      responses:
        "200":
          description: The events, newest first.
          content:
            application/json:
              schema:
                type: object
                required: [events]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/AuditEvent"}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policies/{name}/auth:
    parameters: [$ref: "#/components/parameters/name"]
    get:
      operationId: forwardAuth
      summary: Judge the request that a reverse proxy describes
      description: >
        Any method will do. The field header.NAME is that header. Replies are for the
        proxy to relay, so a mistake in its setup is a 500, and a client that prefers
        HTML gets a page.
      security:
        - proxyToken: []
      parameters:
        - {name: X-Forwarded-For, in: header, description: Its last hop is the field ip., schema: {type: string}}
        - {name: X-Forwarded-Method, in: header, description: The field method., schema: {type: string}}
        - {name: X-Forwarded-Uri, in: header, description: Its path is the field path., schema: {type: string}}
        - {name: X-Forwarded-Host, in: header, description: The field host., schema: {type: string}}
        - {name: X-Sent-From, in: header, description: "nginx-ingress-controller selects the next three, with which the X-Forwarded- headers must then agree.", schema: {type: string}}
        - {name: X-Original-Method, in: header, description: The field method., schema: {type: string}}
        - {name: X-Original-URL, in: header, description: Its path is the field path., schema: {type: string}}
        - {name: host, in: query, description: The field host., schema: {type: string}}
      responses:
        "204":
          description: The request is admitted.
        default:
          description: >
            429 for a refusal, 400 for bad input, 500 for a wrong token or setup, and 503
            if the store fails. ingress-nginx gets 403 in place of the first two.
          headers:
            X-Rollcap-Status:
              description: The status that a 403 stands for.
              schema: {type: integer, format: int32}
            Retry-After: {$ref: "#/components/headers/Retry-After"}
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}
            text/html:
              schema: {type: string}
  /healthz:
    get:
      operationId: health
      summary: Whether the process is serving
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}
  /readyz:
    get:
      operationId: readiness
      summary: Whether every policy can answer
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      responses:
        "200": {$ref: "#/components/responses/Text"}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      operationId: description
      summary: This document
      security: []
      responses:
        "200":
          description: The document.
          content:
            application/yaml:
              schema: {type: object}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    token:
      description: The server's --token, if it has one, or an admin token.
      type: http
      scheme: bearer
    adminToken:
      description: An admin token, by default from the file admin-token in the data folder. A read-only one changes nothing.
      type: http
      scheme: bearer
    proxyToken:
      description: The server's --token.
      type: apiKey
      in: header
      name: X-Rollcap-Token
  headers:
    Retry-After:
      description: A refusal's wait in seconds, rounded up. It is absent if the request can never fit.
      schema: {type: integer, format: int64, minimum: 1}
  parameters:
    name:
      name: name
      in: path
      required: true
      description: The policy's name.
      schema: {type: string}
  requestBodies:
    Request:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            properties:
              fields: {$ref: "#/components/schemas/Fields"}
              cost: {$ref: "#/components/schemas/Cost"}
              id: {$ref: "#/components/schemas/ID"}
              explain: {$ref: "#/components/schemas/Explain"}
          example: {fields: {email: kai@mail.test, ip: 192.0.2.1}}
  responses:
    Decision:
      description: The decision.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Decision"}
    Refusal:
      description: The request is refused, and counts against no rule.
      headers:
        Retry-After: {$ref: "#/components/headers/Retry-After"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Decision"}
    Problem:
      description: >
        400 for bad input, 401 without the token, 403 for a read-only token, a web page or an unknown
        Host, 404 for an unknown policy, 408 for a slow body, 413 for one over 1 MiB,
        and 503 if the store fails.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Text:
      description: Plain text.
      content:
        text/plain:
          schema: {type: string}
  schemas:
    Fields:
      description: >
        Names match in any case. A number or boolean counts as the text that it is
        written with, so send an id that does not fit 64 bits as a string. Null and the
        empty string are absent.
      type: object
      maxProperties: 64
      additionalProperties:
        anyOf:
          - {type: string, nullable: true}
          - {type: integer, format: int64}
          - {type: number, format: double}
          - {type: boolean}
    Reason:
      description: One line for the audit trail, of at most 500 bytes.
      type: string
      maxLength: 500
    Key:
      description: >
        Folded values, of which an ip field's may be a range. A value is null if the server
        has only its digest, as on a shared store without --secret.
      type: object
      additionalProperties: {type: string, nullable: true}
    Limit:
      anyOf:
        - {type: integer, format: int64, minimum: 0}
        - {type: string, enum: [unlimited]}
    Override:
      type: object
      required: [id, rule, fields, limit, at, until, by, reason, idle]
      properties:
        id: {type: string}
        rule: {type: string}
        fields: {$ref: "#/components/schemas/Key"}
        limit: {$ref: "#/components/schemas/Limit"}
        at: {type: string, format: date-time}
        until: {type: string, format: date-time}
        by: {description: The name of the admin token., type: string}
        reason: {type: string}
        idle: {description: "Its rule has been renamed, removed or given another key, so it does not apply.", type: boolean}
    AuditEvent:
      type: object
      required: [at, by, action, policy, rules, fields, reason]
      properties:
        at: {type: string, format: date-time}
        by: {description: The name of the admin token., type: string}
        action: {type: string, enum: [reset, override, lift]}
        policy: {type: string}
        rules: {type: array, items: {type: string}}
        fields: {$ref: "#/components/schemas/Key"}
        limit: {$ref: "#/components/schemas/Limit"}
        for_ms: {description: How long the override was set for., type: integer, format: int64}
        reason: {type: string}
    RefusedKey:
      type: object
      required: [rule, fields, count, ago_ms]
      properties:
        rule: {type: string}
        fields: {$ref: "#/components/schemas/Key"}
        count: {description: It may be too low in a flood of other keys., type: integer, format: int64, minimum: 1}
        ago_ms: {description: The time since the latest refusal., type: integer, format: int64, minimum: 0}
        now:
          description: How the latest refused request would fare in the rule now. It is absent while the store is down.
          type: object
          required: [allowed, banned, retry_after_ms]
          properties:
            allowed: {type: boolean}
            banned: {type: boolean}
            retry_after_ms: {type: integer, format: int64, minimum: 0, nullable: true}
    Cost: {type: integer, format: int64, minimum: 1, default: 1}
    ID:
      description: >
        At most 128 bytes. Within the policy's repeat_window, the same call with the same id,
        keys and costs is admitted again without a charge. Never take one from a client.
      type: string
      minLength: 1
      maxLength: 128
    Explain:
      description: Adds rules to the decision.
      type: boolean
      default: false
    Usage:
      type: object
      required: [name, limit, window_ms, remaining, retry_after_ms]
      properties:
        name: {type: string}
        limit:
          description: The limit for this request; null for unlimited.
          type: integer
          format: int64
          minimum: 0
          nullable: true
        window_ms: {type: integer, format: int64, minimum: 1}
        remaining:
          description: The room once the call is done; null if the rule did not judge the request.
          type: integer
          format: int64
          minimum: 0
          nullable: true
        retry_after_ms:
          description: The wait until the request fits this rule; 0 if it does, and null for never.
          type: integer
          format: int64
          minimum: 0
          nullable: true
        banned:
          description: The rule has banned the key.
          type: boolean
    Decision:
      type: object
      required: [allowed, remaining, retry_after_ms, refused_by]
      properties:
        allowed: {type: boolean}
        remaining:
          description: The least room among the rules once the call is done; null if no rule limits the request, or if it was admitted unjudged.
          type: integer
          format: int64
          minimum: 0
          nullable: true
        retry_after_ms:
          description: The wait until this request fits, rounded up; 0 if allowed, and null for never.
          type: integer
          format: int64
          minimum: 0
          nullable: true
        refused_by:
          description: Every refusing rule, in rule order.
          type: array
          items: {type: string}
        would_refuse:
          description: The shadow rules that the request does not fit.
          type: array
          items: {type: string}
        banned:
          description: The refusal met a ban or started one.
          type: boolean
        repeated:
          description: The request's id had been admitted, so it was not charged again.
          type: boolean
        degraded:
          description: The store was unreachable, so the request was judged in this instance's memory or admitted unjudged.
          type: boolean
        rules:
          description: With explain, each rule that applied, in rule order and without the shadow rules.
          type: array
          items: {$ref: "#/components/schemas/Usage"}
    Ticket:
      type: object
      required: [ticket]
      properties:
        ticket: {type: string, minLength: 1}
    Failure:
      type: object
      required: [allowed, error]
      properties:
        allowed: {type: boolean, enum: [false]}
        error: {$ref: "#/components/schemas/Problem"}
    Problem:
      type: object
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer, format: int32, minimum: 400}
        detail: {type: string}
