//! The child process. It gives up all that it can, and then answers frames until its parent closes the pipe.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::time::Duration;

use anyhow::Context as _;
use rlimit::Resource;

use super::engine::{Engine, processor_time};
use super::frames::{Call, Frame, MOST_HEAD_BYTES, Parts, Program, Returned};
use crate::model::EndpointId;

/// After this the rest of a request goes back, and waits for its app's next turn.
const SLICE: Duration = Duration::from_millis(5);
/// What the kernel allows, should the engine's own limit fail.
const MOST_BYTES: u64 = 160 << 20;
const MOST_KEPT_BYTES: usize = 24 << 20;
/// A script that holds more between events is compiled afresh.
const MOST_KEPT_EACH: usize = 2 << 20;

struct Compiled {
    owner: EndpointId,
    code: String,
    engine: Engine,
    bytes: usize,
}

pub fn serve() -> anyhow::Result<()> {
    // Our own close by themselves, but whatever started the parent may have left it some.
    for inherited in 3..1024 {
        let _ = nix::unistd::close(inherited);
    }
    for resource in [Resource::NOFILE, Resource::NPROC, Resource::FSIZE, Resource::CORE] {
        resource.set(0, 0).with_context(|| resource.as_name())?;
    }
    if cfg!(target_os = "linux") {
        Resource::DATA.set(MOST_BYTES, MOST_BYTES)?;
    }
    let (mut input, mut output, mut length) = (io::stdin().lock(), io::stdout().lock(), [0; 4]);
    // The one that was used last comes first.
    let mut kept = VecDeque::new();
    while input.read_exact(&mut length).is_ok() {
        let mut request = vec![0; u32::from_be_bytes(length) as usize];
        input.read_exact(&mut request)?;
        output.write_all(&answer(Parts(request.into()), &mut kept).context("a request has no program")?)?;
        output.flush()?;
    }
    Ok(())
}

fn answer(mut request: Parts, kept: &mut VecDeque<Compiled>) -> Option<Vec<u8>> {
    let (program, began): (Program, _) = (request.json()?, processor_time());
    let known = kept.iter().position(|it| it.owner == program.owner).and_then(|place| kept.remove(place));
    let known = known.filter(|known| known.code == program.code);
    let mut engine = known.map_or_else(|| Engine::compile(&program.code), |known| Ok(known.engine));

    let mut reply = Frame::default();
    while let Some((call, payload)) = request.json::<Call>().zip(request.bytes()) {
        let outcome =
            engine.as_ref().map_err(Returned::clone).and_then(|engine| engine.call(&program, &call, &payload));
        let (returned, body) = outcome.unwrap_or_else(|failure| (failure, String::new()));
        let head = serde_json::to_vec(&returned).ok()?;
        if head.len() <= MOST_HEAD_BYTES {
            reply.push(&head);
        } else {
            reply.push_json(&Returned::Failed("the URL and the headers that it made are too long".to_owned()));
        }
        reply.push(body.as_bytes());
        if let Returned::Overran(_) = returned {
            engine = Err(returned);
            break;
        }
        if reply.is_full() || processor_time() > began + SLICE {
            break;
        }
    }
    if let Ok(engine) = engine {
        keep(
            kept,
            Compiled { owner: program.owner, bytes: engine.bytes() + program.code.len(), code: program.code, engine },
        );
    }
    Some(reply.finish(&(processor_time() - began)))
}

fn keep(kept: &mut VecDeque<Compiled>, compiled: Compiled) {
    if compiled.bytes <= MOST_KEPT_EACH {
        kept.push_front(compiled);
    }
    while kept.iter().map(|it| it.bytes).sum::<usize>() > MOST_KEPT_BYTES {
        kept.pop_back();
    }
}
