// A plugin that writes OpenCode's events in fleet's format, and submits the messages that appear in fleet's inbox.
import { appendFileSync, readFileSync, unlinkSync } from "node:fs"

// OpenCode's tools must not inherit these, or an OpenCode that they start would share them.
const { FLEET_EVENTS, FLEET_INBOX, FLEET_SESSION, FLEET_MODE } = process.env
const HIDDEN_FROM_TOOLS = { FLEET_EVENTS: "", FLEET_INBOX: "", FLEET_SESSION: "" }

const READING_TOOLS = ["read", "grep", "glob", "list", "skill", "todowrite", "invalid"]
// OpenCode waits out a usage limit as it does any error, so a retry that is this far off is taken for one.
const DISTANT_RETRY_MS = 5 * 60 * 1000

const record = (event, fields) =>
  appendFileSync(FLEET_EVENTS, JSON.stringify({ event, at: new Date(), ...fields }) + "\n")

function takeMessage() {
  try {
    const text = readFileSync(FLEET_INBOX, "utf8")
    unlinkSync(FLEET_INBOX)
    return text
  } catch {
    return undefined
  }
}

let timer

export const Fleet = async ({ client }) => {
  if (!FLEET_EVENTS) return {}
  // The conversation that the pane is on. A subagent has one of its own.
  let session = FLEET_SESSION
  const subagents = new Set()
  // The agent and the model of the last prompt, which a message would otherwise lose.
  let choices = {}
  // The text of each of the model's messages, by the ids of the message and of its parts.
  const texts = new Map()
  let error
  let wasRefused = false

  clearInterval(timer)
  timer = setInterval(() => {
    const text = session && takeMessage()
    if (text) client.session.promptAsync({ path: { id: session }, body: { ...choices, parts: [{ type: "text", text }] } })
  }, 100)
  timer.unref()
  if (session) record("ready")

  function messageUpdated({ id, role, time, finish, tokens, summary, error }) {
    if (role !== "assistant") return
    if (!time.completed) return texts.has(id) || texts.set(id, new Map())
    const text = [...(texts.get(id)?.values() ?? [])].join("\n")
    if (!texts.delete(id)) return
    const { input, output, reasoning, cache } = tokens
    record("tokens", { input_tokens: input + cache.read + cache.write, cached_tokens: cache.read, output_tokens: output + reasoning })
    if (finish === "stop" && !summary && !error) record("reply", { text })
  }

  function partUpdated({ type, id, messageID, text, tool, callID, state }) {
    if (type === "text") texts.get(messageID)?.set(id, text)
    if (type === "tool" && state.status === "running") record("tool", { id: callID, text: tool, input: state.input })
  }

  function statusChanged({ type, message, next }) {
    if (type !== "retry" || next - Date.now() < DISTANT_RETRY_MS) return
    error = { text: message, resets_at: new Date(next) }
    client.session.abort({ path: { id: session } })
  }

  function becameIdle() {
    if (error === "aborted" || (!error && wasRefused)) record("interrupt")
    else record(error ? "error" : "end", error)
    error = undefined
    wasRefused = false
  }

  return {
    "shell.env": async (_, output) => void Object.assign(output.env, HIDDEN_FROM_TOOLS),
    "tool.execute.before": async ({ tool }) => {
      if (FLEET_MODE === "read-only" && !READING_TOOLS.includes(tool)) throw new Error("This session may only read.")
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (subagents.has(sessionID)) return
      session = sessionID
      choices = { agent: message.agent, model: message.model }
      record("session", { text: session })
      record("prompt", { text: parts.filter((it) => it.type === "text" && !it.synthetic).map((it) => it.text).join("\n") })
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) subagents.add(properties.info.id)
      // A subagent's prompts show in the same pane.
      if (type === "permission.asked") record("permission", { text: `${properties.permission}: ${properties.patterns.join(", ")}` })
      if (type === "question.asked") record("question", { text: properties.questions.map((it) => it.question).join(" ") })
      if (["permission.replied", "question.replied", "question.rejected"].includes(type)) record("answered")

      if ((properties.sessionID ?? properties.info?.sessionID ?? properties.part?.sessionID) !== session) return
      if (type === "permission.replied") wasRefused = properties.reply === "reject"
      if (type === "message.updated") messageUpdated(properties.info)
      if (type === "message.part.updated") partUpdated(properties.part)
      if (type === "message.part.updated" && properties.part.type === "step-start") [error, wasRefused] = [undefined, false]
      if (type === "session.status") statusChanged(properties.status)
      if (type === "session.error") {
        const { name, data } = properties.error ?? {}
        error ??= name === "MessageAbortedError" ? "aborted" : { text: data?.message ?? name, status: data?.statusCode }
      }
      if (type === "session.idle") becameIdle()
    },
  }
}
