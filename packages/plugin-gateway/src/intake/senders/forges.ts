import { formPayload, jsonOf, known, parseJson, textAt } from "../event.ts"
import { hmac, isSecret, isSignature, type Sender } from "./signatures.ts"
import { standard } from "./standard.ts"

/** Gitea copies GitHub's headers, so a request cannot be told apart by them, and one reader serves all forges. */
const read: Sender["read"] = ({ headers, body }) => {
  const json = jsonOf(body)
  const payload = parseJson(json)
  const hub = headers.get("x-github-event")
  const gitea = headers.get("x-gitea-event") ?? headers.get("x-forgejo-event")
  const names =
    hub || gitea
      ? known(gitea ?? hub, gitea && (headers.get("x-gitea-event-type") ?? headers.get("x-forgejo-event-type")))
      : known(
          ...["object_kind", "event_type", "type"].map((key) => textAt(payload, key)),
          headers.get("x-gitlab-event"),
        )
  const action = textAt(payload, "action") ?? textAt(payload, "object_attributes", "action")
  // Never X-Gitlab-Event-UUID, which the deliveries of one chain of events share.
  const id =
    headers.get("x-github-delivery") ||
    headers.get("x-gitea-delivery") ||
    headers.get("x-forgejo-delivery") ||
    headers.get("webhook-id") ||
    headers.get("idempotency-key")
  return { payload, json, id, names: action ? [...names, ...names.map((name) => `${name}.${action}`)] : names }
}

export const github: Sender = {
  read,
  verify({ headers, body }, { secret }) {
    const given = headers.get("x-hub-signature-256")
    return Boolean(given?.startsWith("sha256=")) && isSignature((given as string).slice(7), hmac(secret, body))
  },
}

export const gitea: Sender = {
  read,
  verify({ headers, body }, { secret }) {
    const given = headers.get("x-gitea-signature") || headers.get("x-forgejo-signature")
    // In form mode Gitea signs the decoded field, where GitHub signs the body.
    return Boolean(given) && isSignature(given as string, hmac(secret, formPayload(body) ?? body))
  },
}

export const gitlab: Sender = {
  read,
  // GitLab sends webhook-id and webhook-timestamp with a plain token too, so those do not choose the scheme.
  verify: (request, credentials) =>
    isSecret(request.headers.get("x-gitlab-token"), credentials.secret) ||
    (credentials.secret.startsWith("whsec_") && standard.verify(request, credentials)),
}

export const anyForge: Sender = {
  read,
  verify: (request, credentials) =>
    github.verify(request, credentials) || gitea.verify(request, credentials) || gitlab.verify(request, credentials),
}
