/** The rest of a token: URL-safe characters, which must look generated. */
const open = (least: number): string => `(?<open>[\\w-]{${least},})`
/** The same, for formats that hold dots or standard base64. */
const dotted = (least: number): string => `(?<open>[\\w-]{${least},}(?:\\.[\\w-]+){0,6})`
const base64 = (least: number): string => `(?<open>[\\w+/-]{${least},}={0,2})`
const plain = (least: number): string => `(?<open>[A-Za-z0-9]{${least},})`
const hex = (least: number): string => `[0-9a-fA-F]{${least},}`
const UUID = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

/** Tokens that announce themselves: category, prefixes with spaces between them, and a regex for what follows. */
export const TOKEN_FORMATS: readonly (readonly [category: string, prefixes: string, rest: string])[] = [
  // Code hosts and CI
  ["GITHUB_TOKEN", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", open(20)],
  ["GITLAB_TOKEN", "glpat- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- gloas- glsoat- glffct-", dotted(18)],
  ["GITLAB_TOKEN", "glwt- GR1348941", open(20)],
  ["ATLASSIAN_TOKEN", "ATATT ATCTT ATBB BBDC-", "(?<open>[\\w=+/-]{24,})"],
  ["CI_TOKEN", "CCIPAT_ CCIPRJ_ bkua_ bkct_ bkar_ sqp_ squ_ sqa_ sgp_ pul- dsp_ tfp_ cmt_", open(30)],
  // Clouds and hosting
  ["AWS_ACCESS_KEY", "AKIA ASIA ABIA ACCA", "[A-Z0-9]{16}(?![A-Za-z0-9])"],
  ["AWS_TOKEN", "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz ABSK bedrock-api-key-", base64(40)],
  ["AWS_TOKEN", "amzn.mws.", UUID],
  ["GOOGLE_API_KEY", "AIza", "[\\w-]{30,}"],
  ["GOOGLE_TOKEN", "GOCSPX- AQ.Ab", open(20)],
  ["GOOGLE_TOKEN", "ya29. ya29.c. 1//0", dotted(24)],
  ["ALIBABA_KEY", "LTAI", "[A-Za-z0-9]{12,24}(?![A-Za-z0-9])"],
  ["CLOUD_KEY", "AKID AKLT AQVN YCAJ", open(20)],
  ["DIGITALOCEAN_TOKEN", "dop_v1_ doo_v1_ dor_v1_", hex(32)],
  ["HEROKU_TOKEN", "HRKU-", open(30)],
  ["CLOUDFLARE_TOKEN", "cfut_ cfat_ cfk_ v1.0-", open(40)],
  ["FLY_TOKEN", "fo1_ fm1a_ fm1r_ fm2_", base64(30)],
  ["HOSTING_TOKEN", "nfp_ nfc_ nfo_ nfu_ vcp_ vci_ vca_ vcr_ vck_ rnd_ ddp_ ddo_ rpa_ sha256~", open(24)],
  ["HOSTING_TOKEN", "vercel_blob_rw_ tskey- dckr_pat_ dckr_oat_ SWMTKN-", open(20)],
  // Databases
  ["DATABASE_TOKEN", "pscale_tkn_ pscale_pw_ pscale_oauth_ sbp_ sb_secret_ napi_ xau_ apiv3_ pcsk_", dotted(20)],
  ["DATABASE_TOKEN", "npg_ AVNS_", open(12)],
  ["DATABASE_TOKEN", "AstraCS:", "[A-Za-z]{20,30}:[0-9a-f]{64}"],
  ["DATABRICKS_TOKEN", "dapi dose", `${hex(32)}(?:-\\d)?`],
  // Model providers
  ["ANTHROPIC_KEY", "sk-ant-", open(20)],
  ["OPENAI_KEY", "sk-proj- sk-svcacct- sk-admin-", open(20)],
  ["OPENROUTER_KEY", "sk-or-", open(20)],
  ["HUGGINGFACE_TOKEN", "hf_ api_org_", plain(30)],
  ["API_KEY", "sk- sk_ gsk_ xai- pplx- r8_ nvapi- tvly- fw_ csk- lsv2_ ls__ jina_ tgp_v1_ esecret_", open(20)],
  ["API_KEY", "pa- llx- wandb_v1_ e2b_ fc- pnu_ pnb_", open(32)],
  // Package registries
  ["NPM_TOKEN", "npm_", plain(30)],
  ["PYPI_TOKEN", "pypi-", open(40)],
  ["REGISTRY_TOKEN", "rubygems_ CLOJARS_ AKCp cmVmdGtu jsrp_ jsrw_ csa_", plain(30)],
  ["REGISTRY_TOKEN", "oy2", "[a-z0-9]{43}(?![A-Za-z0-9])"],
  ["REGISTRY_TOKEN", "cio", "(?<open>[A-Za-z0-9]{32})(?![A-Za-z0-9])"],
  // Payments and shops
  ["STRIPE_KEY", "sk_live_ sk_test_ sk_prod_ sk_org_ rk_live_ rk_test_ rk_prod_", open(10)],
  ["WEBHOOK_SECRET", "whsec_", base64(20)],
  ["SQUARE_TOKEN", "sq0atp- sq0csp- sq0csb-", open(20)],
  [
    "PAYMENT_TOKEN",
    "EAAA EAAB EAAC EAAD EAAE EAAF EAAG EAAH EAAI EAAJ EAAK EAAL EAAM",
    "(?<open>[\\w-]{56,})(?![+/=])",
  ],
  ["PAYMENT_TOKEN", "access_token$production$ access_token$sandbox$", "[a-z0-9]{16}\\$[0-9a-f]{32}"],
  ["PAYMENT_TOKEN", "access-production- access-development- access-sandbox-", UUID],
  ["PAYMENT_TOKEN", "rzp_live_ rzp_test_", plain(14)],
  [
    "PAYMENT_TOKEN",
    "FLWSECK- FLWSECK_TEST- APP_USR- EZAK EZTK pdl_live_ pdl_sdbx_ shippo_live_ duffel_live_",
    open(24),
  ],
  ["SHOPIFY_TOKEN", "shpat_ shpca_ shppa_ shpss_", hex(32)],
  // Chat and mail
  ["SLACK_TOKEN", "xoxa- xoxb- xoxc- xoxe- xoxo- xoxp- xoxr- xoxs- xapp- xwfp- xoxe.xoxb- xoxe.xoxp-", open(10)],
  ["SLACK_TOKEN", "xoxd-", "(?<open>[\\w%+/=-]{30,})"],
  ["TWILIO_KEY", "SK", "[0-9a-f]{32}(?![A-Za-z0-9])"],
  ["SENDGRID_KEY", "SG.", "[\\w-]{16,32}\\.[\\w-]{16,}"],
  ["MAIL_KEY", "key-", "(?<open>[0-9a-z]{32})(?![\\w-])"],
  ["MAIL_KEY", "xkeysib- xsmtpsib- mlsn.", open(40)],
  ["MAIL_KEY", "re_", "(?<open>[A-Za-z0-9]{8}_[A-Za-z0-9]{20,}|[A-Za-z0-9]{30,})"],
  ["MATRIX_TOKEN", "syt_", open(24)],
  // Secret stores
  ["VAULT_TOKEN", "hvs. hvb. hvr.", open(20)],
  ["DOPPLER_TOKEN", "dp.pt. dp.st. dp.ct. dp.sa. dp.said. dp.scim. dp.audit.", "(?<open>(?:[\\w-]{1,40}\\.)?\\w{30,})"],
  ["ONEPASSWORD_TOKEN", "ops_eyJ", base64(40)],
  ["ONEPASSWORD_TOKEN", "A3-", "[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}"],
  ["PRIVATE_KEY", "AGE-SECRET-KEY-", "[A-Z0-9-]{50,}"],
  // A private key in PEM form, encoded once more, as Kubernetes keeps it.
  ["PRIVATE_KEY", "LS0tLS1CRUdJTiBSU0EgUFJJVkFURS LS0tLS1CRUdJTiBQUklWQVRFIEtFWS", base64(20)],
  ["PRIVATE_KEY", "LS0tLS1CRUdJTiBFQyBQUklWQVRF LS0tLS1CRUdJTiBPUEVOU1NIIFBSSVZBVE", base64(20)],
  // Monitoring and work tools
  ["GRAFANA_TOKEN", "glc_ glsa_ eyJrIjoi", base64(30)],
  ["SENTRY_TOKEN", "sntrys_ sntryu_ sntrya_", "(?<open>[\\w+/=]{30,})"],
  ["MONITORING_KEY", "NRAK- NRII- NRIQ- NRAA- dt0c01. dt0s02. phx_ hcaik_", dotted(24)],
  ["API_KEY", "lin_api_ lin_oauth_ ntn_ secret_ figd_ figu_ PMAK- PMAT- CFPAT- rdme_ sl. sl.u. fio-u- p8e-", open(30)],
  ["API_KEY", "pat-na1- pat-na2- pat-eu1- api- sdk- mob-", UUID],
  ["API_KEY", "pat", "[A-Za-z0-9]{14}\\.[0-9a-f]{64}"],
  ["API_KEY", "sk.eyJ", dotted(20)],
]
