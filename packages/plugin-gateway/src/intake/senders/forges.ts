import { formPayload, jsonOf, nonEmpty, parseJson, textAt } from "../event.ts"
import { hmac, type Sender, secretMatches, signatureMatches } from "./signatures.ts"
import { standard } from "./standard.ts"

/** GitHub's words for the actions that Gitea calls something else. A route may use either. */
const GITHUB_ACTIONS = new Map([
  ["synchronized", "synchronize"],
  ["reviewed", "submitted"],
  ["label_updated", "labeled"],
  ["label_cleared", "unlabeled"],
  ["updated", "edited"],
])

/** Gitea calls a review `pull_request_comment`, which is also its finer name for an ordinary comment on a pull request. */
function giteaNames(event: string, type: string | null): string[] {
  if (!/^pull_request_(comment|approved|rejected)$/.test(event)) return nonEmpty(event, type)
  return nonEmpty("pull_request_review", type, event === "pull_request_comment" ? undefined : event)
}

/** All forges share this parser. Gitea also sends GitHub's headers, so headers do not identify the sender. */
const read: Sender["read"] = ({ headers, body }) => {
  const json = jsonOf(body)
  const payload = parseJson(json)
  const hub = headers.get("x-github-event")
  const gitea = headers.get("x-gitea-event") ?? headers.get("x-forgejo-event")
  const names = gitea
    ? giteaNames(gitea, headers.get("x-gitea-event-type") ?? headers.get("x-forgejo-event-type"))
    : hub
      ? [hub]
      : nonEmpty(
          ...["object_kind", "event_type", "type"].map((key) => textAt(payload, key)),
          headers.get("x-gitlab-event"),
        )
  const action = textAt(payload, "action") ?? textAt(payload, "object_attributes", "action")
  // X-Gitlab-Event-UUID cannot be the id, because all deliveries in one chain of events share it.
  const id =
    headers.get("x-github-delivery") ||
    headers.get("x-gitea-delivery") ||
    headers.get("x-forgejo-delivery") ||
    headers.get("webhook-id") ||
    headers.get("idempotency-key")
  const actions = nonEmpty(action, gitea && GITHUB_ACTIONS.get(action ?? ""))
  return { payload, json, id, names: names.concat(...actions.map((word) => names.map((name) => `${name}.${word}`))) }
}

export const github: Sender = {
  read,
  verify({ headers, body }, { secret }) {
    const given = headers.get("x-hub-signature-256")
    return Boolean(given?.startsWith("sha256=")) && signatureMatches((given as string).slice(7), hmac(secret, body))
  },
}

export const gitea: Sender = {
  read,
  verify({ headers, body }, { secret }) {
    const given = headers.get("x-gitea-signature") || headers.get("x-forgejo-signature")
    // For a form, Gitea signs the decoded `payload` field, whereas GitHub signs the whole body.
    return Boolean(given) && signatureMatches(given as string, hmac(secret, formPayload(body) ?? body))
  },
}

export const gitlab: Sender = {
  read,
  // GitLab sends webhook-id and webhook-timestamp even with a plain token, so both schemes are tried.
  verify: (request, credentials) =>
    secretMatches(request.headers.get("x-gitlab-token"), credentials.secret) ||
    (credentials.secret.startsWith("whsec_") && standard.verify(request, credentials)),
}

export const anyForge: Sender = {
  read,
  verify: (request, credentials) =>
    github.verify(request, credentials) || gitea.verify(request, credentials) || gitlab.verify(request, credentials),
}
