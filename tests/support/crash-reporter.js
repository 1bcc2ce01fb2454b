// Of a file that fails outside its tests, the runner's summary says only "test failed". This gives
// what the file printed.
export default async function* report(events) {
  const printed = new Map();
  for await (const { type, data } of events) {
    if (type === "test:stderr")
      printed.set(data.file, (printed.get(data.file) ?? "") + data.message);
    if (type === "test:fail" && data.details.error.exitCode) {
      yield `${data.name} crashed:\n${(printed.get(data.file) ?? "").slice(-8000)}\n`;
    }
  }
}
