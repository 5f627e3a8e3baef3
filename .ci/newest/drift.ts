// Assigning OpenCode's types to ours would not do: it passes when an optional field is renamed, and fails on `readonly` and brands.

type Keys<Type> = Type extends unknown ? keyof Type : never
type Field<Type, Key> = Type extends unknown ? (Key extends keyof Type ? Type[Key] : never) : never
type Item<Type> = Type extends Iterable<infer Each> | AsyncIterable<infer Each> ? Each : never
type Argument<Type, Index extends number> = Type extends (...all: infer All) => unknown ? All[Index] : never
type Result<Type> = Type extends (...all: never) => infer Value ? Awaited<Value> : never
type Primitive = string | number | boolean
type Unbranded<Type> = Type extends string & object ? string : Type
type Overlap<Ours, Theirs> = Extract<Ours, Unbranded<Theirs>> | Extract<Theirs, Ours>

/** The path of each field, argument or fixed value that `Ours` names, and that `Theirs` lacks or has with another type. */
export type Drift<Ours, Theirs, Path extends string> = unknown extends Ours
  ? never
  : unknown extends Theirs
    ? never
    : Compare<NonNullable<Ours>, NonNullable<Theirs>, Path>

type Compare<Ours, Theirs, Path extends string> = Ours extends Primitive
  ? [Overlap<Ours, Theirs>] extends [never]
    ? `${Path} as ${string extends Ours ? "text" : number extends Ours ? "a number" : Ours}`
    : never
  : Ours extends Request | Response | AbortSignal
    ? [Extract<Theirs, Ours>] extends [never]
      ? Path
      : never
    : Ours extends (...all: never) => unknown
      ?
          | Drift<Argument<Ours, 0>, Argument<Theirs, 0>, `${Path}(0)`>
          | Drift<Argument<Ours, 1>, Argument<Theirs, 1>, `${Path}(1)`>
          | Drift<Result<Ours>, Result<Theirs>, `${Path}()`>
      : Ours extends Iterable<unknown> | AsyncIterable<unknown>
        ? Drift<Item<Ours>, Item<Theirs>, `${Path}[]`>
        : string extends keyof Ours
          ? never
          : Fields<Ours, Theirs, Path>

type Fields<Ours, Theirs, Path extends string> = {
  [Key in keyof Ours & string]: Key extends Keys<Theirs>
    ? Drift<Ours[Key], Field<Theirs, Key>, `${Path}.${Key}`>
    : `${Path}.${Key}`
}[keyof Ours & string]

/** Fails to compile, and names them, if there are any paths. */
export type None<Paths extends never> = Paths
