// An extension that writes pi's events in fleet's format, and submits the messages that appear in fleet's inbox.
import { appendFileSync, readFileSync, unlinkSync } from "node:fs"

// pi loads this file again on /reload. Its tools must not inherit these, or a pi that they start would share them.
const { FLEET_EVENTS, FLEET_INBOX } = (globalThis.fleetVariables ??= { ...process.env })
delete process.env.FLEET_EVENTS
delete process.env.FLEET_INBOX

const record = (event, fields) =>
  appendFileSync(FLEET_EVENTS, JSON.stringify({ event, at: new Date(), ...fields }) + "\n")

const textOf = (content) =>
  typeof content === "string" ? content : content.filter((it) => it.type === "text").map((it) => it.text).join("\n")

function takeMessage() {
  try {
    const text = readFileSync(FLEET_INBOX, "utf8")
    unlinkSync(FLEET_INBOX)
    return text
  } catch {
    return undefined
  }
}

export default function (pi) {
  let timer
  // pi tries a failed request again, so only an error that stands when it settles is recorded.
  let error

  pi.on("session_start", (_, context) => {
    record("session", { text: context.sessionManager.getSessionId() })
    record("ready")
    timer = setInterval(() => {
      const text = takeMessage()
      if (text) pi.sendUserMessage(text, { deliverAs: "followUp" })
    }, 100).unref()
  })
  pi.on("session_shutdown", () => clearInterval(timer))

  pi.on("message_end", ({ message }) => {
    if (message.role === "user") record("prompt", { text: textOf(message.content) })
    if (message.role !== "assistant") return
    const { input = 0, cacheRead = 0, cacheWrite = 0, output = 0 } = message.usage ?? {}
    record("tokens", { input_tokens: input + cacheRead + cacheWrite, cached_tokens: cacheRead, output_tokens: output })
    error = message.stopReason === "error" ? (message.errorMessage ?? "the request failed") : undefined
    if (message.stopReason === "stop") record("reply", { text: textOf(message.content) })
    for (const call of message.content.filter((it) => it.type === "toolCall")) {
      record("tool", { text: call.name, input: call.arguments })
    }
  })
  pi.on("agent_settled", ({ aborted }) => {
    if (aborted) record("interrupt")
    else record(error ? "error" : "end", { text: error })
    error = undefined
  })

  // pi itself never asks, but another extension may, and its question could be one for permission.
  pi.on("ui_prompt_start", ({ title }) => record("permission", { text: title ?? "an extension asks something" }))
  pi.on("ui_prompt_end", () => record("answered"))
}
