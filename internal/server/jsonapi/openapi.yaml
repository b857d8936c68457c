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
      summary: Forget a key's entries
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
                  description: By default, the rules keyed on exactly the fields given.
                  type: array
                  items: {type: string}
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
      description: The server's --token, if it has one, or the admin token.
      type: http
      scheme: bearer
    adminToken:
      description: The admin token, from the file admin-token in the data folder.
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
        400 for bad input, 401 without the token, 403 for a web page or an unknown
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
