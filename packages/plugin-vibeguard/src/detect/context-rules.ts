import { ARGUMENT, captured, capturedPassword, flag } from "./captured.ts"
import { isReferenceOrDummy } from "./references.ts"
import type { Rule } from "./scanner.ts"
import { isSecretValue } from "./secret-values.ts"
import { lineBefore, looksRandom, matchAt, startsWord } from "./text.ts"
import { credential } from "./values.ts"

const USER_AND_PASSWORD = /:(?:\/\/|\\\/\\\/)([^\s:/?#"'`<>]{0,128}):([^\s"'`<>\\]{1,512})/y
const HOST_AFTER = /@[\w.[$%{/-]/g

/** Finds the password in scheme://user:password@host. People leave `@`, `/` and `#` unescaped, so the last `@` counts. */
const urlPassword: Rule = {
  triggers: ["://", ":\\/"],
  find(text, at, found) {
    const match = matchAt(USER_AND_PASSWORD, text, at)
    const rest = match?.[2]
    if (!match || !rest || /^\d{1,5}(?:[/?#,]|$)/.test(rest) || match[1]?.startsWith("[")) return
    let length = -1
    for (const { index } of rest.matchAll(HOST_AFTER)) {
      if (length >= 0 && /[/?,]/.test(rest.slice(length, index))) break
      length = index
    }
    const start = at + match[0].length - rest.length
    if (length > 0 && !isReferenceOrDummy(rest.slice(0, length)))
      found.push(credential({ start, end: start + length }, "PASSWORD"))
    return start
  },
}

/** Finds the password in user:password@tcp(host), the format of Go's MySQL driver. */
const goDsn: Rule = {
  triggers: ["@tc"],
  find(text, end, found) {
    const value = text.startsWith("@tcp(", end) ? /\w:([^\s"'`:]+)$/.exec(lineBefore(text, end))?.[1] : undefined
    if (value && !isReferenceOrDummy(value)) found.push(credential({ start: end - value.length, end }, "PASSWORD"))
    return end
  },
}

const COOKIES = /cookie["']?: ?["']?([^\n"'\\]{1,8192})/iy

const cookies: Rule = {
  triggers: ["cook"],
  find(text, at, found) {
    const match = matchAt(COOKIES, text, at)
    if (!match?.[1]) return
    const end = at + match[0].length
    for (const { 1: name = "", 2: value = "", index } of match[1].matchAll(/(?:^|[ ;])([\w.-]{1,64})=([^\s;]{8,})/g)) {
      const wanted = /sess|sid|auth|token|jwt|login|remember/i.test(name) || value.length >= 24
      if (!wanted || /^_g|expires|domain|path/i.test(name) || !isSecretValue("token", value, "quoted")) continue
      const start = match[1].indexOf("=", index) + 1 + end - match[1].length
      found.push(credential({ start, end: start + value.length }, "COOKIE"))
    }
    return end
  },
}

const BEARER = /(?:Bearer|bearer|Basic) +([\w.~+/-]{12,}=*)/y

const bearer: Rule = {
  triggers: ["bearer ", "basic "],
  find(text, at, found) {
    const match = matchAt(BEARER, text, at)
    const value = match?.[1]
    if (!match || !value || !startsWord(text, at)) return
    const end = at + match[0].length - (value.endsWith(".") ? 1 : 0)
    if (looksRandom(value) && !isReferenceOrDummy(value))
      found.push(credential({ start: at + match[0].length - value.length, end }, "TOKEN"))
    return end
  },
}

/** Rules for secrets that have no name beside them, and are recognised by their URL, header, command or statement. */
export const CONTEXT_RULES: readonly Rule[] = [
  urlPassword,
  cookies,
  bearer,
  captured("TOKEN", ["://"], /:\/\/([\w-]{20,200}):?(?:x-oauth-basic)?@/y, undefined, looksRandom),
  goDsn,
  captured(
    "TOKEN",
    ["authoriza"],
    /authorization["']?: ?["']?[\w-]{2,24} ([\w.~+/-]{16,}=*)/iy,
    undefined,
    looksRandom,
  ),
  // Blockchain gateways take the key as the last part of the path.
  captured("API_KEY", ["/v0/"], /\/v\d\/([\w-]{24,64})/y, /(?:infura\.io|alchemy(?:api)?\.\w+)(?:\/ws)?$/, looksRandom),
  captured("PASSWORD", [" -k "], flag(" -k "), /\bopenssl\b[^|;&]*$/),
  captured(
    "WEBHOOK_SECRET",
    ["slack."],
    /slack\.com\/(?:services|workflows|triggers)\/([\w/]{20,200})/y,
    undefined,
    looksRandom,
  ),
  captured("WEBHOOK_SECRET", ["/webhooks/"], /\/webhooks\/\d{10,22}\/([\w-]{30,200})/y),
  captured("WEBHOOK_SECRET", ["incomingwebhook/"], /IncomingWebhook\/([\w/-]{30,200})/y),
  captured("WEBHOOK_SECRET", ["/webhookb2/"], /\/webhookb2\/([\w@/-]{30,300})/y),
  // Bundler takes a gem server's login from a variable that is named after the host.
  captured(
    "PASSWORD",
    ["bundle_"],
    /BUNDLE_[A-Z\d_]{1,60}?__[A-Z\d_]{0,60}(?:__[A-Z]{2,10}|COM|ORG|NET|IO)["']?(?: ?= ?|: )["']?([\w.%+@-]{1,100}:[^\s"'/]{4,200}|[\w-]{16,200})/y,
  ),
  captured(
    "PASSWORD",
    ["bundle config "],
    /bundle config (?:set )?(?:--\w+ )?[\w:/-]+\.[\w./-]+ ([^\s:"']+:[^\s"'/]{4,200}|\w{16,200})/y,
  ),
  captured("PASSWORD", ["proxy-u"], /proxy-user[ =]["']?[^\s:"']{1,100}:([^\s"']{1,200})/y),
  // A part of a URL's path says that the next part is a secret.
  captured(
    "TOKEN",
    ["token/", "key/", "keys/", "hook/", "hooks/"],
    /[a-z]+\/([A-Za-z\d]{24,200}|[\da-f]{8}-[\da-f-]{27})(?![\w.-])/y,
    /:\/\/\S*\/(?:web|api[_-]?|access[_-]?)?$/,
    looksRandom,
  ),
  capturedPassword(["auth = (", "auth: "], /auth(?: = \(|: \[)["'][^"'\n]{1,80}["'], ?["']([^"'\s]{6,200})["'][)\]]/y),
  // The private parts of a JSON Web Key, and of an RSA key in XML
  captured(
    "PRIVATE_KEY",
    ["d", "p", "q", "k", "dp", "dq", "qi"].map((name) => `"${name}":`),
    /"(?:[dpqk]|d[pq]|qi)": ?"([\w-]{32,2000})"/y,
    undefined,
    looksRandom,
  ),
  captured(
    "PRIVATE_KEY",
    ["<d>", "<p>", "<q>", "<dp>", "<dq>", "<inverseq>"],
    /<(?:D?[PQ]|D|InverseQ)>([\w+/]{40,2000}={0,2})</y,
    undefined,
    looksRandom,
  ),
  captured("WEBHOOK_SECRET", ["/hook/"], /\/hook\/([\w-]{30,200})/y, /feishu|larksuite/),
  captured("WEBHOOK_SECRET", ["/catch/"], /\/catch\/\d+\/(\w{6,40})/y, /zapier/),
  captured(
    "SIGNATURE",
    ["signature="],
    /Signature=([\w%+/~-]{20,2000}=*)/iy,
    /[?&, ](?:X-Amz-|X-Goog-|oauth_)?$/i,
    looksRandom,
  ),
  captured("API_KEY", ["appid="], /appid=([0-9a-f]{32})\b/iy, /[?&]$/),
  captured("TOKEN", ["code="], /code=([\w%/.~-]{24,2000}=*)/y, /[?&]$/, looksRandom),
  captured("PASSWORD", [" -p"], flag(" -p"), /\b(?:mysql|mariadb|7z|unrar|sshpass)[^|;&]*$/),
  captured("PASSWORD", [" -p"], flag(" -p "), /\bsshpass$|\b(?:login|mongo\w*|cqlsh)\b[^|;&]*$/),
  captured("PASSWORD", [" -p"], flag(" -P "), /\b(?:sqlcmd|bcp|ipmitool|mosquitto_\w+|zip|unzip)\b[^|;&]*$/),
  captured("PASSWORD", [" -a"], flag(" -a "), /\b(?:redis|valkey)-cli\b[^|;&]*$/),
  captured("PASSWORD", [" -w"], flag(" -w "), /\b(?:ldap[a-z]+|add-generic-password)\b[^|;&]*$/),
  captured(
    "PASSWORD",
    [" -u", " --us", " --au", " -a"],
    / (?:-[ua] {0,4}|--(?:user|auth)[ =]{1,4})\\?["']?(?:([^\s:"']{12,100}):["' ]|(?<=')[^\s:']{1,100}:(?!\/\/)([^'\n]{1,200})'|[^\s:"']{0,100}["']?:(?!\/\/)(?:'([^'\n]{1,200})'|"([^"\n]{1,200})"|([^\s"'\\]{1,200})))/y,
    /\b(?:curl|https?|xh)(?: |$)|^(?:\s*\d+: )?\s+$/,
  ),
  captured("PASSWORD", [" -u"], / -U ["']?[^\s%]{1,100}%([^\s"']{1,200})/y, /\b(?:smb\w+|rpcclient|net)\b/),
  captured("PASSWORD", ["mqctl "], new RegExp(String.raw`mqctl (?:add_user|change_password) \S+ ${ARGUMENT}`, "y")),
  captured("TOKEN", [" login "], / login ([\w.-]{20,200})(?!\S)/y, undefined, looksRandom),
  captured(
    "TOKEN",
    [" -k ", " -t "],
    / -[kt] ["']?(?=\w*[A-Z])(?=\w*[a-z])(\w{24,200})(?![\w./:-])/y,
    undefined,
    looksRandom,
  ),
  capturedPassword(
    ["connect(", "connection(", "pdo("],
    /(?:[cC]onnect(?:ion)?|PDO)\([^\n,()]{1,300}, ?["'][\w.@-]{1,80}["'], ?["']([^"'\s]{1,200})["']/y,
  ),
  // API clients and ciphers take their key as a positional argument.
  captured(
    "API_KEY",
    "client( hmac.new( fernet( keyspec( cookieparser( stripe( anthropic( openai( genai( resend( twilio( algoliasearch(".split(
      " ",
    ),
    /[\w.]{1,16}\((?:["']?[\w.]{1,64}["']?, ?)??b?["']([\w+/=-]{24,200})["']/y,
    undefined,
    (value) => isSecretValue("maybe", value, "quoted"),
  ),
  capturedPassword(["password f"], /PASSWORD FOR \S{1,200} ?= ?(?:PASSWORD\()?'([^'\n]{1,200})'/iy),
  capturedPassword(["password 0 "], /password [07] (\S{1,200})/y),
  capturedPassword(["snmp-server c"], /snmp-server community (\S{1,200})/y),
  capturedPassword(["/user:"], /\/user:\S{1,100} ([^\s/]\S{0,200})/y, /\bnet use\b/i),
  capturedPassword(["mc al"], /mc alias set \S{1,64} \S{1,200} \S{1,128} (\S{1,200})/y),
  // These match commands of Redis, FTP and POP3 that are alone on their line.
  capturedPassword(["auth "], /AUTH [a-z][\w-]{0,63} (\S{1,200})(?=\r?\n|$)/y, /(?:^|> |redis-cli.* )$/),
  capturedPassword(["user "], /USER \S{1,100}\r?\n(?:> )?PASS (\S{1,200})/y),
  capturedPassword(["wifi.begin("], /WiFi\.begin\([^\n,]{1,80}, ?"([^"\n]{1,200})"/y),
  capturedPassword(
    ["crypt.hash", "password_hash("],
    /(?:crypt\.hash\w{0,8}|password_hash)\(b?["']([^"'\n]{1,200})["']/y,
  ),
  capturedPassword(
    [" -p ", " /p "],
    flag(" [-/]p (?![A-Za-z]+=)"),
    /(?: -u| --user(?:name)?) [A-Za-z_][\w.@-]*$|\bsigntool\b/,
  ),
  capturedPassword([" -u "], / -u [\w.@-]{1,64},(\S{1,200})/y, /\blftp\b/),
  capturedPassword(["net u"], /net user \S{1,64} ([^\s/]\S{0,200})/y),
  capturedPassword(["sqlplus ", "expdp ", "impdp "], /\w+ (?:-\w+ )?\w{1,64}\/([^\s@]{1,200})/y),
  captured("PASSWORD", [" pass:"], / pass:([^\s"']{1,200})/y, /-pass(?:in|out|word)?$/),
  captured(
    "PASSWORD",
    ["echo "],
    new RegExp(String.raw`echo (?:-n )?${ARGUMENT} ?\| ?(?:sudo -S|[^|\n]{0,80}--password-stdin)`, "y"),
  ),
  captured("PASSWORD", ["identified b", "identified w"], /IDENTIFIED (?:WITH \w{1,40} )?BY ["']([^"'\n]{1,200})["']/iy),
  captured("PASSWORD", [" password "], / password (\S{1,200})/y, /(?:^[\s\d:]*|\bmachine \S+ +|\bdefault +)login \S+$/),
  captured(
    "PASSWORD",
    ["auth(", "auth=(", "credential(", "credentials(", "login(", "basic("],
    /(?:auth=?|credentials?|login|basic)\(["'][^"'\n]{1,80}["'], ?["']([^"'\s]{6,200})["']\)/iy,
  ),
  captured(
    "PASSWORD",
    [" / "],
    / \/ (?=\S{0,40}\d)(?=\S{0,40}[A-Za-z])([^\s"'`(),]{7,100}[^\s"'`(),.])/y,
    /\b(?:log ?in|sign in|cred(?:ential)?s?)\b.{0,40} [\w.@-]+$/i,
  ),
  captured("PASSWORD", ["echo "], /echo ["']?\w{1,32}:([^\s"']{1,200})["']? ?\| ?(?:sudo )?chpasswd/y),
  captured(
    "SECRET",
    ["akia"],
    /AKIA\w{16}["']?[,:;\s]{1,4}["']?([A-Za-z0-9+/]{40})(?![\w+/])/y,
    undefined,
    looksRandom,
  ),
  captured(
    "SECRET",
    ["jwt.sign(", "jwt.verify(", "jwt.encode(", "jwt.decode("],
    /jwt\.\w+\((?:\{[^{}\n]{0,200}\}|[\w.]{1,60}), ?["']([^"'\n]{6,200})["']/y,
  ),
  captured("SECRET", ["createhmac("], /createHmac\(["']\w+["'], ?["']([^"'\n]{8,200})["']/y),
  captured("PASSWORD", ["secur"], /SecureString (?:-String )?["']([^"'\n]{1,200})["']/iy),
  captured("PASSWORD", ["auth-p"], /auth-pass \S{1,64} (\S{1,200})/y),
  captured("PASSWORD", ["htpasswd "], /htpasswd -\w*b\w* (?:\S*[./]\S* )?\w{1,64} ([^\s"']{1,200})/y),
  captured("VAULT_TOKEN", [" s."], / (s\.[A-Za-z0-9]{24})(?![\w(])/y, /vault|token/i, looksRandom),
  captured("PASSWORD", [":5432:"], /:5432:[\w*-]{1,64}:[\w*.-]{1,64}:([^\s"']{1,200})/y),
  captured("PASSWORD", [":thin:"], /:thin:\w{1,64}\/([^\s@]{1,200})@/y),
]
