openapi: 3.1.0
info:
  title: Gatekeeper
  description: Verdicts on an agent's tool calls. Run a tool only after status 200 with the action allow or mutate.
paths:
  /v1/events:
    post:
      operationId: sendEvent
      summary: Send one native capture record. A call or a result gets its verdict, and may be sent again.
      security: [{agent: []}]
      parameters:
        - {name: traceparent, in: header, schema: {type: string}, description: The W3C trace context of the call.}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Event"}
            example: {session: ticket-1, id: call-1, tool: issue_refund, arguments: {amount: 40}}
      responses:
        "200":
          description: The verdict on a call or a result, or the receipt for another record.
          content:
            application/json:
              schema:
                oneOf: [{$ref: "#/components/schemas/Verdict"}, {$ref: "#/components/schemas/Receipt"}]
        "400": &error
          description: The request was not carried out, for the reason given.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Error"}
        "401": *error
        "403": *error
        "409": {<<: *error, description: "The id was used for another call, or the call has had another result."}
        "413": *error
        "415": *error
        "429": {<<: *error, description: Too many sessions are open.}
        "503": {<<: *error, description: The store or the recording cannot be used.}
  /v1/approvals:
    get:
      operationId: listApprovals
      summary: The calls that wait for approval, oldest first.
      security: [{approver: []}]
      responses:
        "200":
          description: The open asks.
          content:
            application/json:
              schema:
                type: object
                required: [approvals]
                properties:
                  approvals: {type: array, items: {$ref: "#/components/schemas/Ask"}}
        "401": *error
        "403": *error
        "503": *error
  /v1/approvals/{id}:
    post:
      operationId: answerApproval
      summary: Answer an ask, once.
      security: [{approver: []}]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [approved]
              additionalProperties: false
              properties:
                approved: {type: boolean}
                arguments: {type: [object, "null"], description: "In place of the call's. They are judged again."}
                by: {type: [string, "null"], description: "Who answers, for the recording."}
      responses:
        "200":
          description: The call's verdict as it now stands, or a receipt if a guard on the same store made the ask.
          content:
            application/json:
              schema:
                oneOf: [{$ref: "#/components/schemas/Verdict"}, {$ref: "#/components/schemas/Receipt"}]
        "400": *error
        "401": *error
        "403": *error
        "404": {<<: *error, description: "No ask has this id, or its session has ended."}
        "409": {<<: *error, description: "It was answered already, or has expired."}
        "413": *error
        "415": *error
        "503": *error
  /healthz:
    get:
      operationId: health
      summary: Whether calls can be judged, and under which policy.
      responses:
        "200": &health
          description: Calls can be judged.
          content:
            application/json:
              schema:
                type: object
                required: [status, policy]
                properties:
                  status: {enum: [ok, stale, down], description: stale means that a changed policy was refused.}
                  policy: {type: string, description: The fingerprint of the policy in force.}
                  policy_error: {type: string}
                  store_error: {type: string}
        "403": *error
        "503": {<<: *health, description: The store cannot be used.}
  /metrics:
    get:
      operationId: metrics
      summary: Counts and timings for Prometheus.
      responses:
        "200":
          description: In Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
        "403": *error
  /openapi.json:
    get:
      operationId: describe
      summary: This description.
      responses:
        "200":
          description: An OpenAPI document.
          content:
            application/json:
              schema: {type: object}
        "403": *error
components:
  securitySchemes:
    agent: {type: http, scheme: bearer, description: "GATEKEEPER_TOKEN, if the service was started with it."}
    approver: {type: http, scheme: bearer, description: "GATEKEEPER_APPROVER_TOKEN, if the service was started with it."}
  schemas:
    Name:
      oneOf: [{type: string, minLength: 1, maxLength: 1024}, {type: integer}]
    Event:
      oneOf:
        - $ref: "#/components/schemas/Call"
        - $ref: "#/components/schemas/Result"
        - $ref: "#/components/schemas/Message"
        - $ref: "#/components/schemas/Session"
        - $ref: "#/components/schemas/Turn"
        - $ref: "#/components/schemas/End"
    Call:
      type: object
      required: [session, id, tool]
      properties:
        type: {enum: [call, null]}
        session: &name {$ref: "#/components/schemas/Name"}
        id: *name
        tool: {type: string, minLength: 1, maxLength: 1024}
        arguments: {description: "An object, or its JSON text. Anything else is broken, and a gate that needs it blocks."}
        caller: {type: [object, "null"], description: "For this call, over the session's."}
        agent: &text {type: [string, "null"]}
        cwd: *text
        turn: {type: [string, integer, "null"], description: Calls that the model proposed together share one.}
        parent: {type: [string, integer, "null"]}
        trace_id: *text
    Result:
      type: object
      required: [type, session, id]
      properties:
        type: {const: result}
        session: *name
        id: *name
        result: {description: What the tool returned.}
        error: {type: [boolean, "null"]}
        status: {enum: [executed, failed, denied, null], description: "denied means that it was not run, and releases its charge."}
    Message:
      type: object
      required: [type, session, role]
      properties:
        type: {const: message}
        session: *name
        role: {enum: [system, user, assistant]}
        text: *text
        source: {enum: [human, agent, host, null]}
    Session:
      type: object
      required: [type, session]
      properties:
        type: {const: session}
        session: *name
        caller: {type: [object, "null"], description: For the calls that follow. A null takes a value away.}
        labels: {type: [object, "null"]}
    Turn:
      type: object
      required: [type, session]
      properties:
        type: {const: turn}
        session: *name
        finish_reason: *text
        usage:
          type: [object, "null"]
          properties: {input: {type: [integer, "null"]}, output: {type: [integer, "null"]}}
    End:
      type: object
      required: [type, session]
      properties:
        type: {const: end}
        session: *name
    Verdict:
      type: object
      required: [action, gate, reason, error, provenance, policy]
      properties:
        action: {enum: [allow, mutate, ask, block]}
        gate: *text
        reason: {type: string}
        refusal: {type: string, description: "For a block or an ask: a line for the model."}
        error: {type: boolean, description: "A gate crashed or, with no gate, the service could not do its work."}
        arguments: {description: "What to run the tool with or, for an ask, what is to be approved."}
        result: {description: What the model may see.}
        changed: {type: array, items: {type: string}, description: The paths that gates rewrote.}
        approval: {type: string, description: "For an ask: its id."}
        observed: {type: object, description: "What the observing gates would have made of it, if something else."}
        provenance: {$ref: "#/components/schemas/Provenance"}
        policy: {type: string, description: The fingerprint of the policy that gave it.}
    Provenance:
      type: object
      required: [rule, evidence, contributing]
      properties:
        rule: {type: string}
        gate: {type: string}
        outcome: {type: string}
        reason: {type: string}
        call: {type: integer}
        ref: {type: string}
        evidence: {type: array, items: {type: string}}
        threshold: &number {type: [number, "null"]}
        actual: *number
        source: *text
        contributing: {type: array, items: {$ref: "#/components/schemas/Provenance"}}
    Ask:
      type: object
      required: [id, session, call, tool, arguments, gate, reason, asked, expires]
      properties:
        id: {type: string}
        session: {type: string}
        call: {type: string}
        tool: {type: string}
        arguments: {}
        caller: {type: [object, "null"]}
        gate: *text
        reason: {type: string}
        asked: {type: number, description: Seconds since 1970.}
        expires: *number
    Receipt:
      type: object
      required: [accepted]
      properties:
        accepted: {const: true}
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string}
