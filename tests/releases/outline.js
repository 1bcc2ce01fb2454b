// An OpenAPI document or a JSON Schema as plain statements, so that two can be compared as sets.

const METHODS = ["get", "put", "post", "patch", "delete"];
/** For each kind of bound, the sign of a change that lets more through. */
const BOUNDS = { maximum: 1, maxItems: 1, maxLength: 1, minimum: -1, minItems: -1, minLength: -1 };

export const missingFrom = (now, before) => [...before].filter((statement) => !now.has(statement));

class Outline {
  /** What a user may count on. */
  offers = new Set();
  /** From each part that a user must give, to the whole that it must be in. */
  demands = new Map();
  /** From a bound on what a user gives to its value, signed so that more is looser. */
  bounds = new Map();

  constructor(document) {
    this.document = document;
  }

  /** In words, all that someone who wrote for `before` would trip over. */
  breachesOf(before) {
    const demanded = [...this.demands].filter(
      ([part, whole]) => before.offers.has(whole) && !before.demands.has(part),
    );
    const narrowed = [...this.bounds].filter(([bound, value]) => value < before.bounds.get(bound));
    return [
      ...missingFrom(this.offers, before.offers).map((offer) => `gone: ${offer}`),
      ...demanded.map(([part]) => `newly required: ${part}`),
      ...narrowed.map(([bound]) => `narrowed: ${bound}`),
    ];
  }

  addOperation(route, { operationId, parameters = [], requestBody, responses }) {
    this.offers.add(route).add(`${route} is called ${operationId}`);
    for (const parameter of parameters.map((one) => this.#resolve(one))) {
      if (parameter.in === "path") continue;
      const place = `${route} ${parameter.in} ${parameter.name}`;
      if (parameter.required) this.demands.set(place, route);
      this.addSchema(place, parameter.schema, "given");
      // A header or a query cannot say null, whatever the document allows.
      this.offers.delete(`${place} may be null`);
    }
    if (requestBody) {
      if (this.#resolve(requestBody).required) this.demands.set(`${route} body`, route);
      this.#addContent(`${route} body`, requestBody, "given");
    }
    for (const [status, response] of Object.entries(responses)) {
      this.#addContent(`${route} ${status}`, response, "answered");
    }
  }

  /** `direction` is "given" for what users write, and "answered" for what they read. */
  addSchema(place, schema, direction, within = []) {
    if (schema === false) return;
    this.offers.add(place);
    const parts = this.#partsOf(schema).filter((part) => !within.includes(part));
    const descend = (to, inner) => this.addSchema(to, inner, direction, [...within, ...parts]);
    for (const part of parts) {
      for (const type of [part.type ?? []].flat()) this.offers.add(`${place} may be ${type}`);
      for (const value of part.enum ?? []) this.offers.add(`${place} may be "${value}"`);
      for (const [name, inner] of Object.entries(part.properties ?? {}))
        descend(`${place}.${name}`, inner);
      if (part.items) descend(`${place}[]`, part.items);
      if (part.additionalProperties) descend(`${place}.*`, part.additionalProperties);
      for (const [bound, sign] of Object.entries(BOUNDS)) {
        if (direction === "given" && bound in part)
          this.bounds.set(`${place} ${bound}`, sign * part[bound]);
      }
    }
    for (const name of this.#requiredBy(schema)) {
      if (direction === "given") this.demands.set(`${place}.${name}`, place);
      else this.offers.add(`${place}.${name} is always there`);
    }
  }

  #addContent(place, holder, direction) {
    this.offers.add(place);
    for (const [type, { schema = {} }] of Object.entries(this.#resolve(holder).content ?? {})) {
      this.offers.add(`${place} may be ${type}`);
      this.addSchema(place, schema, direction);
    }
  }

  /** The schema, and all that it is put together from. */
  #partsOf(reference) {
    const schema = this.#resolve(reference);
    const inner = [schema.allOf, schema.oneOf, schema.anyOf].flatMap((list) => list ?? []);
    return [schema, ...inner.flatMap((part) => this.#partsOf(part))];
  }

  /** The fields that every object of the schema has, whichever of its choices it takes. */
  #requiredBy(reference) {
    const { required = [], allOf = [], oneOf, anyOf } = this.#resolve(reference);
    const [first = [], ...others] = (oneOf ?? anyOf ?? [])
      .filter(({ type }) => type !== "null")
      .map((choice) => this.#requiredBy(choice));
    const common = first.filter((name) => others.every((names) => names.includes(name)));
    return [...required, ...common, ...allOf.flatMap((part) => this.#requiredBy(part))];
  }

  #resolve(node) {
    if (!node.$ref) return node;
    const path = node.$ref.split("/").slice(1);
    return this.#resolve(path.reduce((parent, key) => parent[key], this.document));
  }
}

export function outlineApi(document) {
  const outline = new Outline(document);
  for (const [path, item] of Object.entries(document.paths)) {
    for (const method of METHODS.filter((method) => item[method])) {
      // What a path's variables are called is nothing to a caller.
      outline.addOperation(
        `${method.toUpperCase()} ${path.replace(/\{\w+\}/g, "{}")}`,
        item[method],
      );
    }
  }
  return outline;
}

export function outlineValues(schema) {
  const outline = new Outline(schema);
  outline.addSchema("values", schema, "given");
  return outline;
}
