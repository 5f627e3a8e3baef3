import type { SecretType } from "./names.ts"
import { isAmongSentences } from "./phrases.ts"
import type { Rule } from "./scanner.ts"
import { isSecretValue } from "./secret-values.ts"
import { endAt } from "./text.ts"
import { credential, readValue } from "./values.ts"

/** A rule for a word that means a secret in another language, followed by a few words at most and then the value. */
function otherLanguage(type: SecretType, category: string, words: string): Rule {
  // The scanner ignores case only for ASCII, so Cyrillic words are also listed with a capital.
  const triggers = words
    .split(",")
    .flatMap((word) => (/^[а-я]/.test(word) ? [word, word.replace(/^./, (first) => first.toUpperCase())] : word))
  const link = String.raw`[^\x21-\x7e\n]{0,24}?(?:(?:es|ist|est|lautet|é|è|is) )?[:=：]?[ \t]*(?=[\x21-\x7e“「])`
  const pattern = new RegExp(
    `(?:${triggers.join("|")})["']?${link}(?![:=]|(?:es|ist|est|lautet|is)[ :])|(?:${triggers.join("|")})(?: [\\p{L}]{1,20}){0,4}? (?:es|ist|est|lautet|é|è|is) ?:? `,
    "iuy",
  )
  return {
    triggers,
    find(text, at, found) {
      const from = endAt(pattern, text, at)
      const glued = /^[A-Za-zÀ-ž]+$/.test(text.slice(at, from))
      const value = from < 0 || glued ? undefined : readValue(text, from)
      // A colon that follows a space and touches the next word starts a translation's variable, as in `:appName`.
      if (
        !value ||
        text.startsWith(" :", from - 2) ||
        !isSecretValue(type, text.slice(value.start, value.end), "loose")
      )
        return
      // Without a colon or a verb before it, a word with an exclamation mark just ends the sentence.
      const exclaims = /^\p{L}\p{Ll}+!$/u.test(text.slice(value.start, value.end))
      if (exclaims && (/^\p{L}+ $/u.test(text.slice(at, from)) || isAmongSentences(text, value))) return
      found.push(credential(value, category))
      return value.end
    },
  }
}

export const LANGUAGE_RULES: readonly Rule[] = [
  otherLanguage(
    "password",
    "PASSWORD",
    "密码,密碼,口令,パスワード,비밀번호,암호,пароль,contraseña,senha,mot de passe,kennwort,passwort,wachtwoord,hasło,şifre,mật khẩu,كلمة المرور,סיסמה,पासवर्ड,รหัสผ่าน,κωδικός",
  ),
  otherLanguage("token", "TOKEN", "密钥,秘钥,金鑰,令牌,トークン,キー,토큰,токен,ключ,clave,schlüssel,jeton,chave"),
]
