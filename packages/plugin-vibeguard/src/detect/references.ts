// Values that stand where a secret would, and are only a reference to it, a dummy or a piece of code.

import { looksRandom, oneOf } from "./text.ts"

const REFERENCE = new RegExp(
  [
    String.raw`^\$(?:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_]*\d?|\d|env:\w+)(?:$|[-.:/\[ ])|\$[{(]|\{\{|#\{|<%|\{%`,
    String.raw`\{(?:[A-Za-z_][\w.:[\]'"()/~-]{1,60}|\d?)\}|^\{\w\}|^%(?:\(\w+\))?[sdvq]$|^%\w+%$|^<[^>]*>$|^\[[\w -]*\]$|^\([\w -]*\)$`,
    String.raw`^[&*]?[a-z]\w{0,15}\.[A-Z][A-Za-z_]+[{(]?$|^[a-z]+:"|^\{[a-z_]+[[(.]|^\$[a-z]+\\|^[a-z_A-Z]+\$\d$|[a-z]&[a-z]{1,2}(?:uml|acute|grave|lig)`,
    String.raw`^<[A-Z]+$|^\[[a-z-]+=[\w-]+\]$|^[<>~^]=?\d+\.\d|^\d+\.\d+\.\d+\(|^\x60.*\x60$|^(?:openssl rand|pwgen|head -c|cat [/~.])`,
    String.raw`\{\$\w|&lt;|^\*[a-z ]+\*$|^v\d+\.\d+\.\d|^HTTP/\d|^[a-z_/]+#[a-z\d]+(?:_[a-z\d]+)+$|^[A-Za-z]+\\&`,
    String.raw`^%[\w.]+(?:\([\w:]+\))?%$|^\*\*[a-z]+\*\*$|&apos;|^unix:/|^/_[a-z]+/|^[a-z][a-z.-]+:\d{2,5}$|^\d+(?:_[a-z]+){2,}$`,
    String.raw`^(?:self|this|settings|config|conf|cfg|process|os|env|options|opts|request|req|params|args|ctx|var|local)(?:\.[A-Za-z_]+\d?)+$`,
    String.raw`^(?:~|\.\.?)/|^/(?:[a-z_.][\w.-]{0,24}(?:/|$)){2}|^/(?:[A-Za-z][a-z]{1,15}|-)(?:/|$)|^x-[a-z\d-]+$|^0x[\da-fA-F]{40}$|^[A-Za-z]:[\\/]|^[a-z][a-z0-9+]*://`,
    String.raw`^(?:arn|vault|env|file|ref|ssm|secret|keyring|sha\d+)[:+-][\w/+:-]|^(?:npm|workspace|catalog|link|patch):|^ENC[[(]|^projects/|^![A-Za-z]+$|^[*&@:][a-z_-]+$`,
    String.raw`\.(?:pem|key|json|txt|crt|p12|ya?ml|[jt]sx?|html|env|png|jpg|pdf|csv|zip|gz)$|^--?[a-z-]+$|^[\^~>=<v]*\d+\.[\dx]+(?:\.[\dx]+)?(?:[-+][\w.+-]+)?$`,
    String.raw`^(?:ssh-(?:rsa|ed25519)|pk_(?:live|test)_|-----|\$2[aby]\$|\$argon2|\^)|^\d{4}-\d\d-\d\d|^\d+(?:\.\d+){4,}$|^[\d.]+e[-+]?\d+$|^[\d.:]+:\d+(?:/[a-z]+)?$`,
    String.raw`\\[wdsW][*+{\]]|\(\?[:=!]|\[\^|\[(?:a-z|A-Z|0-9)|%s\W%s|^(?:required|nullable|sometimes)\||^Test[A-Z]\w+$|^Your[A-Z]|^\w+=(?:True|False|None|true|false)$`,
  ].join("|"),
)
const DUMMY =
  /(?:^|[^a-z])(?:your|example|placeholder|redacted|dummy|todo|fixme|insert|replace|here)(?:$|[^a-z0-9])|(?:change|edit)[-_ ]?(?:me|this|it)$|^change[-_ ]?me|^your[a-z]{0,12}(?:key|secret|token|pass)|x{5}|\*{3}|•|\.{3}|…|^(.)(?:\1|(?!\1)[-_ ])*$|^.{1,4}0{20,}$/i
const COMMON = oneOf(
  "true false null none nil undefined empty yes off required optional string str bytes number boolean bool object " +
    "unknown never void text varchar integer hidden secret pass passwd password token key test testing user admin " +
    "root guest postgres mysql redis default foobar include omit same-origin basic bearer enabled disabled auto " +
    "always prompt plain masked wrong invalid incorrect value username x-oauth-basic current-password new-password hashed encrypted nullable " +
    // These name a table of accounts, or the kind of value that belongs in a template's slot.
    "users accounts authtoken accesstoken apitoken apikey " +
    // These are the default passwords of images and starter kits. Hiding them would hide the product's name everywhere.
    "laravel sail wordpress drupal symfony django rails mariadb mongo mongodb rabbitmq minio minioadmin elastic " +
    "keycloak airflow grafana neo4j docker vagrant ubuntu development local localhost",
)

/** Whether a value is a reference to a secret, such as `${TOKEN}`, or a dummy, such as `your-key-here`. */
export function isReferenceOrDummy(value: string): boolean {
  const start = value.slice(0, 300)
  return value.length < 4 || COMMON.test(start.toLowerCase()) || REFERENCE.test(start) || DUMMY.test(start)
}

/** No name in code has so long a part with several digits scattered in it. */
export const GENERATED_PART: RegExp = /(?:^|\.)(?=[A-Za-z\d]{20})(?:[A-Za-z]*\d+[A-Za-z]){3}/

const CALL_OR_MEMBER = /^[!&*@$+-]{0,2}[A-Za-z_$][\w$]*(?:[?!]?\.[A-Za-z_$#][\w$]*|::\w+|->\w+)*(?:[?!]?\.?[([<]|!?$)/

/** Matches operators, a Markdown link, or a list of short names as in minified code. */
const EXPRESSION =
  /\?\?|\|\||&&|==.*\w|=>|\]\(|\*\*|\\[xu]|^function\b|^[\w$]{1,4}[,;}=]|\b(?:this|exports|null|void|yield)\b|^\w{1,3}\.\w+=/

export function isCode(value: string): boolean {
  if (EXPRESSION.test(value)) return true
  if (/^[\w.-]+$/.test(value) && GENERATED_PART.test(value)) return false
  if (/^[([{<!/]|^0x[0-9a-f]{1,8}$/i.test(value) && !/^[!/][\w+/=!@#$%^&*-]{7,}$/.test(value)) return true
  const head = CALL_OR_MEMBER.exec(value)?.[0]
  return (
    head !== undefined &&
    /[.([<>:]/.test(head) &&
    !(/\d/.test(head) && looksRandom(head) && value.length > 11 && !/\.[a-z]{4}/.test(head))
  )
}
