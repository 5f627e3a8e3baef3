/** The part of a token after its prefix. `prefixed` requires the group `random` to look generated. */
const urlSafe = (least: number): string => `(?<random>[\\w-]{${least},})`
/** The same, for formats that hold dots or standard base64. */
const dotted = (least: number): string => `(?<random>[\\w-]{${least},}(?:\\.[\\w-]+){0,6})`
const base64 = (least: number): string => `(?<random>[\\w+/-]{${least},}={0,2})`
const alphanumeric = (least: number): string => `(?<random>[A-Za-z0-9]{${least},})`
const hex = (least: number): string => `[0-9a-fA-F]{${least},}`
const UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

/** Tokens with a known prefix. Each row has a category, space-separated prefixes, and a regex for the rest. */
export const TOKEN_FORMATS: readonly (readonly [category: string, prefixes: string, rest: string])[] = [
  // Code hosts and CI
  ["GITHUB_TOKEN", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", urlSafe(20)],
  ["GITLAB_TOKEN", "glpat- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- gloas- glsoat- glffct-", dotted(18)],
  ["GITLAB_TOKEN", "glwt-", urlSafe(20)],
  // As a trigger, the whole prefix would match any five digits.
  ["GITLAB_TOKEN", "GR1", `348941${urlSafe(20)}`],
  ["ATLASSIAN_TOKEN", "ATATT ATCTT ATBB BBDC-", "(?<random>[\\w=+/-]{24,})"],
  ["CI_TOKEN", "CCIPAT_ CCIPRJ_ bkua_ bkct_ bkar_ sqp_ squ_ sqa_ sgp_ pul- dsp_ tfp_ cmt_", urlSafe(30)],
  // Clouds and hosting
  ["AWS_ACCESS_KEY", "AKIA ASIA ABIA ACCA", "[A-Z0-9]{16}(?![A-Za-z0-9])"],
  ["AWS_TOKEN", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz ABSK bedrock-api-key-", base64(40)],
  ["AWS_TOKEN", "amzn.mws.", UUID],
  ["GOOGLE_API_KEY", "AIza", "[\\w-]{30,}"],
  ["GOOGLE_TOKEN", "GOCSPX- AQ.Ab", urlSafe(20)],
  ["GOOGLE_TOKEN", "ya29. ya29.c. 1//0", dotted(24)],
  ["ALIBABA_KEY", "LTAI", "[A-Za-z0-9]{12,24}(?![A-Za-z0-9])"],
  ["CLOUD_KEY", "AKID AKLT AQVN YCAJ", urlSafe(20)],
  ["DIGITALOCEAN_TOKEN", "dop_v1_ doo_v1_ dor_v1_", hex(32)],
  ["HEROKU_TOKEN", "HRKU-", urlSafe(30)],
  ["CLOUDFLARE_TOKEN", "cfut_ cfat_ cfk_ v1.0-", urlSafe(40)],
  ["FLY_TOKEN", "fo1_ fm1a_ fm1r_ fm2_", base64(30)],
  ["HOSTING_TOKEN", "nfp_ nfc_ nfo_ nfu_ vcp_ vci_ vca_ vcr_ vck_ rnd_ ddp_ ddo_ rpa_ sha256~", urlSafe(24)],
  ["HOSTING_TOKEN", "vercel_blob_rw_ tskey- dckr_pat_ dckr_oat_ SWMTKN-", urlSafe(20)],
  // Databases
  ["DATABASE_TOKEN", "pscale_tkn_ pscale_pw_ pscale_oauth_ sbp_ sb_secret_ napi_ xau_ apiv3_ pcsk_", dotted(20)],
  ["DATABASE_TOKEN", "npg_ AVNS_", urlSafe(12)],
  ["DATABASE_TOKEN", "AstraCS:", "[A-Za-z]{20,30}:[0-9a-f]{64}"],
  ["DATABRICKS_TOKEN", "dapi dose", `${hex(32)}(?:-\\d)?`],
  // Model providers
  ["ANTHROPIC_KEY", "sk-ant-", urlSafe(20)],
  ["OPENAI_KEY", "sk-proj- sk-svcacct- sk-admin-", urlSafe(20)],
  ["OPENROUTER_KEY", "sk-or-", urlSafe(20)],
  ["HUGGINGFACE_TOKEN", "hf_ api_org_", alphanumeric(30)],
  ["API_KEY", "sk- sk_ gsk_ xai- pplx- r8_ nvapi- tvly- fw_ csk- lsv2_ ls__ jina_ tgp_v1_ esecret_", urlSafe(20)],
  ["API_KEY", "pa- llx- wandb_v1_ e2b_ fc- pnu_ pnb_", urlSafe(32)],
  // Package registries
  ["NPM_TOKEN", "npm_", alphanumeric(30)],
  ["PYPI_TOKEN", "pypi-", urlSafe(40)],
  ["REGISTRY_TOKEN", "rubygems_ CLOJARS_ AKCp cmVmdGtu jsrp_ jsrw_ csa_", alphanumeric(30)],
  ["REGISTRY_TOKEN", "oy2", "[a-z0-9]{43}(?![A-Za-z0-9])"],
  ["REGISTRY_TOKEN", "cio", "(?<random>[A-Za-z0-9]{32})(?![A-Za-z0-9])"],
  // Payments and shops
  ["STRIPE_KEY", "sk_live_ sk_test_ sk_prod_ sk_org_ rk_live_ rk_test_ rk_prod_", urlSafe(10)],
  ["WEBHOOK_SECRET", "whsec_", base64(20)],
  ["SQUARE_TOKEN", "sq0atp- sq0csp- sq0csb-", urlSafe(20)],
  [
    "PAYMENT_TOKEN",
    "EAAA EAAB EAAC EAAD EAAE EAAF EAAG EAAH EAAI EAAJ EAAK EAAL EAAM",
    "(?<random>[\\w-]{56,})(?![+/=])",
  ],
  ["PAYMENT_TOKEN", "access_token$production$ access_token$sandbox$", "[a-z0-9]{16}\\$[0-9a-f]{32}"],
  ["PAYMENT_TOKEN", "access-production- access-development- access-sandbox-", UUID],
  ["PAYMENT_TOKEN", "rzp_live_ rzp_test_", alphanumeric(14)],
  [
    "PAYMENT_TOKEN",
    "FLWSECK- FLWSECK_TEST- APP_USR- EZAK EZTK pdl_live_ pdl_sdbx_ shippo_live_ duffel_live_",
    urlSafe(24),
  ],
  ["SHOPIFY_TOKEN", "shpat_ shpca_ shppa_ shpss_", alphanumeric(32)],
  // Chat and mail
  ["SLACK_TOKEN", "xoxa- xoxb- xoxc- xoxe- xoxo- xoxp- xoxr- xoxs- xapp- xwfp- xoxe.xoxb- xoxe.xoxp-", urlSafe(10)],
  ["SLACK_TOKEN", "xoxd-", "(?<random>[\\w%+/=-]{30,})"],
  ["TWILIO_KEY", "SK", "[0-9a-f]{32}(?![A-Za-z0-9])"],
  ["SENDGRID_KEY", "SG.", "[\\w-]{16,32}\\.[\\w-]{16,}"],
  ["MAIL_KEY", "key-", "(?<random>[0-9a-z]{32})(?![\\w-])"],
  ["MAIL_KEY", "xkeysib- xsmtpsib- mlsn.", urlSafe(40)],
  ["MAIL_KEY", "re_", "(?<random>[A-Za-z0-9]{8}_[A-Za-z0-9]{20,}|[A-Za-z0-9]{30,})"],
  ["MATRIX_TOKEN", "syt_", urlSafe(24)],
  // Secret stores
  ["VAULT_TOKEN", "hvs. hvb. hvr.", urlSafe(20)],
  [
    "DOPPLER_TOKEN",
    "dp.pt. dp.st. dp.ct. dp.sa. dp.said. dp.scim. dp.audit.",
    "(?<random>(?:[\\w-]{1,40}\\.)?\\w{30,})",
  ],
  ["ONEPASSWORD_TOKEN", "ops_eyJ", base64(40)],
  ["ONEPASSWORD_TOKEN", "A3-", "[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}"],
  ["PRIVATE_KEY", "AGE-SECRET-KEY-", "[A-Z0-9-]{50,}"],
  ["PRIVATE_KEY", "xprv yprv zprv tprv nsec1", alphanumeric(56)],
  ["TOKEN", "v2.local. v3.local. v4.local. v2.public. v3.public. v4.public.", dotted(40)],
  // These prefixes start a PEM private key that was base64-encoded again, as Kubernetes stores it.
  ["PRIVATE_KEY", "LS0tLS1CRUdJTiBSU0EgUFJJVkFURS LS0tLS1CRUdJTiBQUklWQVRFIEtFWS", base64(20)],
  ["PRIVATE_KEY", "LS0tLS1CRUdJTiBFQyBQUklWQVRF LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZBVE", base64(20)],
  // A password's hash can be cracked, so it counts as the password.
  ["PASSWORD_HASH", "$2a$ $2b$ $2x$ $2y$", "\\d\\d\\$[\\w./]{53}"],
  ["PASSWORD_HASH", "$1$ $5$ $6$ $y$ $7$ $gy$ $apr1$", "(?:[\\w./=]{1,86}\\$){1,2}[\\w./]{22,86}"],
  [
    "PASSWORD_HASH",
    "$argon2id$ $argon2i$ $argon2d$ $scrypt$ pbkdf2_sha256$",
    "(?:[\\w+/=,.]{1,86}\\$){2,3}[\\w+/.]{22,172}={0,2}",
  ],
  [
    "PASSWORD_HASH",
    "$pbkdf2 pbkdf2: scrypt: SCRAM-SHA- $8$ $9$",
    "(?:[\\w+/=:.-]{1,86}\\$){1,3}(?<random>[\\w+/=:.]{27,200})",
  ],
  ["PASSWORD_HASH", "$P$ $H$", "[\\w./]{31}"],
  ["PASSWORD_HASH", "{SSHA} {SHA} {SSHA256} {SSHA512}", base64(27)],
  // Monitoring and work tools
  ["GRAFANA_TOKEN", "glc_ glsa_ eyJrIjoi", base64(30)],
  ["SENTRY_TOKEN", "sntrys_ sntryu_ sntrya_", "(?<random>[\\w+/=]{30,})"],
  ["MONITORING_KEY", "NRAK- NRII- NRIQ- NRAA- dt0c01. dt0s02. phx_ hcaik_", dotted(24)],
  [
    "API_KEY",
    "lin_api_ lin_oauth_ ntn_ secret_ figd_ figu_ PMAK- PMAT- CFPAT- rdme_ sl. sl.u. fio-u- p8e-",
    urlSafe(30),
  ],
  ["API_KEY", "pat-na1- pat-na2- pat-eu1- api- sdk- mob-", UUID],
  ["API_KEY", "pat", "[A-Za-z0-9]{14}\\.[0-9a-f]{64}"],
  ["API_KEY", "sk.eyJ", dotted(20)],
]
