//! One script, compiled in a QuickJS of its own, which has the language and nothing else.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use nix::time::ClockId;
use rquickjs::context::EvalOptions;
use rquickjs::promise::MaybePromise;
use rquickjs::{CatchResultExt, CaughtError, Coerced, Context, Ctx, Function, Object, Runtime, Value};

use super::frames::{Call, Program, Returned, TIME, out_of_time};

const MEMORY: usize = 32 << 20;
const STACK: usize = 1 << 20;
/// Reading the payload is not the script's doing.
const TIME_TO_PARSE: Duration = Duration::from_millis(200);
const FILE: &str = "transformation";
const MOST_MESSAGE_BYTES: usize = 500;
/// Under names that no script would use.
const HANDLER: &str = "the handler";
const PARSE_EXACTLY: &str = "parse exactly";

/// An integer that a double cannot hold, such as a 64-bit id, becomes a `BigInt` and keeps its digits.
const PRELUDE: &str = r#"
    globalThis.console = { log() {}, info() {}, warn() {}, error() {}, debug() {} };
    BigInt.prototype.toJSON = function () { return JSON.rawJSON(String(this)); };
    (text) => JSON.parse(text, (_, value, { source }) =>
        typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value);
"#;

pub struct Engine {
    context: Context,
    deadline: Rc<Cell<Duration>>,
}

pub fn processor_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("a thread can read its own clock").into()
}

impl Engine {
    pub fn compile(code: &str) -> Result<Self, Returned> {
        let context = Runtime::new().and_then(|runtime| Context::full(&runtime));
        let engine = Self { context: context.map_err(failed)?, deadline: Rc::default() };
        let (runtime, deadline) = (engine.context.runtime(), engine.deadline.clone());
        runtime.set_memory_limit(MEMORY);
        runtime.set_max_stack_size(STACK);
        runtime.set_interrupt_handler(Some(Box::new(move || processor_time() > deadline.get())));

        let mut options = EvalOptions::default();
        (options.strict, options.filename) = (false, Some(FILE.to_owned()));
        engine.context.with(|js| {
            let handler: Option<Function> = engine.within(&js, TIME, || {
                js.globals().set(PARSE_EXACTLY, js.eval::<Function, _>(PRELUDE)?)?;
                js.eval_with_options::<Value, _>(code.trim_start_matches('\u{feff}'), options)?;
                js.eval("typeof handler === 'function' ? handler : null")
            })?;
            let handler = handler.ok_or_else(|| failed("it must declare `function handler(webhook)`"))?;
            engine.within(&js, TIME, || js.globals().set(HANDLER, handler))
        })?;
        Ok(engine)
    }

    /// What it holds between calls.
    pub fn bytes(&self) -> usize {
        self.context.runtime().memory_usage().malloc_size as usize
    }

    pub fn call(&self, program: &Program, call: &Call, payload: &[u8]) -> Result<(Returned, String), Returned> {
        let Call::Event { name, is_json, most_bytes } = call else { return Ok((Returned::Nothing, String::new())) };
        self.context.with(|js| {
            let webhook = self.within(&js, TIME_TO_PARSE, || webhook(&js, program, name, *is_json, payload))?;
            let returned: Value = self.within(&js, TIME, || {
                js.globals().get::<_, Function>(HANDLER)?.call::<_, MaybePromise>((webhook,))?.finish()
            })?;
            let returned =
                returned.as_object().ok_or_else(|| failed("`handler` must return the webhook that it is given"))?;
            let (head, body) = self.within(&js, TIME, || read(&js, returned, program))??;
            if body.len() > *most_bytes {
                return Err(failed(format!(
                    "it made a body of {} bytes, and {most_bytes} are allowed for this event",
                    body.len()
                )));
            }
            Ok((head, body))
        })
    }

    fn within<T>(
        &self,
        js: &Ctx<'_>,
        time: Duration,
        work: impl FnOnce() -> rquickjs::Result<T>,
    ) -> Result<T, Returned> {
        self.deadline.set(processor_time() + time);
        let outcome = work().catch(js);
        match (outcome, processor_time() > self.deadline.get()) {
            (Ok(value), false) => Ok(value),
            (Ok(_), true) => Err(Returned::Overran(out_of_time())),
            (Err(caught), is_late) => Err(explain(js, caught, is_late)),
        }
    }
}

fn failed(problem: impl ToString) -> Returned {
    Returned::Failed(problem.to_string())
}

fn webhook<'js>(
    js: &Ctx<'js>,
    program: &Program,
    name: &str,
    is_json: bool,
    payload: &[u8],
) -> rquickjs::Result<Object<'js>> {
    let webhook = Object::new(js.clone())?;
    webhook.set("method", "POST")?;
    webhook.set("url", program.url.as_str())?;
    webhook.set("eventType", name)?;
    webhook.set("env", js.json_parse(program.variables.as_str())?)?;
    webhook.set("headers", Object::new(js.clone())?)?;
    webhook.set("transformationsParams", Object::new(js.clone())?)?;
    webhook.set("cancel", false)?;
    let has_long_number = || payload.split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() > 15);
    if !is_json {
        webhook.set("payload", &*String::from_utf8_lossy(payload))?;
    } else if has_long_number() {
        let parse: Function = js.globals().get(PARSE_EXACTLY)?;
        webhook.set("payload", parse.call::<_, Value>((&*String::from_utf8_lossy(payload),))?)?;
    } else {
        webhook.set("payload", js.json_parse(payload)?)?;
    }
    Ok(webhook)
}

/// The outer error is the engine's, since a getter or a `toJSON` can throw. The inner one is for nonsense.
fn read<'js>(
    js: &Ctx<'js>,
    webhook: &Object<'js>,
    program: &Program,
) -> rquickjs::Result<Result<(Returned, String), Returned>> {
    if webhook.get::<_, Coerced<bool>>("cancel")?.0 {
        return Ok(Ok((Returned::Nothing, String::new())));
    }
    let text = |field, default: &str| {
        rquickjs::Result::Ok(
            webhook.get::<_, Option<Coerced<String>>>(field)?.map_or_else(|| default.to_owned(), |text| text.0),
        )
    };
    let (method, url) = (text("method", "POST")?, text("url", &program.url)?);
    let headers = js.json_stringify(webhook.get::<_, Value>("headers")?)?.map(|json| json.to_string()).transpose()?;
    let Some(headers) = headers.map_or(Some(BTreeMap::new()), |json| header_texts(&json)) else {
        return Ok(Err(failed("`headers` must be an object whose values are strings")));
    };
    let payload: Value = webhook.get("payload")?;
    let is_string = payload.is_string();
    let Some(body) = (if is_string { payload.into_string() } else { js.json_stringify(payload)? }) else {
        return Ok(Err(failed("the webhook that it returned has no `payload`")));
    };
    Ok(Ok((Returned::Webhook { method, url, headers, is_string }, body.to_string_lossy()?)))
}

fn header_texts(json: &str) -> Option<BTreeMap<String, String>> {
    use serde_json::Value::{Array, Null, Object, String as Text};
    let given: Option<BTreeMap<String, serde_json::Value>> = serde_json::from_str(json).ok()?;
    let set = given.into_iter().flatten().filter(|(_, value)| *value != Null);
    set.map(|(name, value)| match value {
        Array(_) | Object(_) => None,
        Text(text) => Some((name, text)),
        other => Some((name, other.to_string())),
    })
    .collect()
}

fn explain<'js>(js: &Ctx<'js>, caught: CaughtError<'js>, is_late: bool) -> Returned {
    let out_of_memory = format!("it used more than {} MiB of memory", MEMORY >> 20);
    let (stack, mut problem) = match caught {
        CaughtError::Exception(error) => {
            let name = error.get::<_, String>("name").unwrap_or_else(|_| "Error".to_owned());
            (error.stack(), format!("{name}: {}", error.message().unwrap_or_default()))
        }
        // What the engine throws when it has no room left even for an error.
        CaughtError::Value(value) if value.is_null() => {
            return Returned::Overran(format!("{out_of_memory}, or threw null"));
        }
        CaughtError::Value(value) => {
            let json = js.json_stringify(value).ok().flatten().and_then(|json| json.to_string().ok());
            (None, format!("it threw {}", json.as_deref().unwrap_or("something that is not an error")))
        }
        CaughtError::Error(rquickjs::Error::WouldBlock) => {
            (None, "it returned a promise that never settles".to_owned())
        }
        CaughtError::Error(error) => (None, error.to_string()),
    };
    problem.truncate(problem.floor_char_boundary(MOST_MESSAGE_BYTES));
    let line = stack
        .as_deref()
        .and_then(|stack| stack.split_once(&format!("{FILE}:"))?.1.split([':', ')', '\n']).next()?.parse::<u32>().ok());
    let place = line.map(|line| format!("line {line}: ")).unwrap_or_default();
    match problem.as_str() {
        "InternalError: out of memory" => Returned::Overran(place + &out_of_memory),
        _ if is_late => Returned::Overran(place + &out_of_time()),
        _ => Returned::Failed(place + &problem),
    }
}
