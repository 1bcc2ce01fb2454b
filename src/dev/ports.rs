//! Loopback ports that stay the same from run to run for as long as nothing else takes them.

use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use anyhow::Context;
use hookhaul_shared::sealing::random_bytes;
use serde::{Deserialize, Serialize};

/// Below the ports that the kernel gives to outgoing connections, one of which could otherwise take
/// a server's port while it boots.
const SPARE: Range<u16> = 10_000..15_000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ports {
    pub api: u16,
    pub metrics: u16,
    pub receiver: u16,
    pub postgres: u16,
    pub amqp: u16,
    pub erlang: u16,
    pub epmd: u16,
}

impl Ports {
    /// The default of the setting for the first two, and no preference for the rest.
    pub const FIRST: Self = Self { api: 8080, metrics: 9464, receiver: 0, postgres: 0, amqp: 0, erlang: 0, epmd: 0 };

    /// Replaces those that are taken.
    pub fn make_free(&mut self) -> anyhow::Result<()> {
        let Self { api, metrics, receiver, postgres, amqp, erlang, epmd } = self;
        free([api, metrics, receiver, postgres, amqp, erlang, epmd])
    }

    /// The same for those that are opened last, once the servers are up.
    pub fn make_own_free(&mut self) -> anyhow::Result<()> {
        free([&mut self.api, &mut self.metrics, &mut self.receiver])
    }
}

fn free<const N: usize>(ports: [&mut u16; N]) -> anyhow::Result<()> {
    let start = usize::from(u16::from_ne_bytes(random_bytes())) % SPARE.len();
    let mut spare = SPARE.cycle().skip(start).take(SPARE.len());
    let open = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
    // Each is held until all are chosen, so that no two are the same.
    let mut held = Vec::new();
    for port in ports {
        let kept = Some(*port).filter(|port| *port != 0).and_then(open);
        let listener = kept.or_else(|| spare.find_map(open)).context("no loopback port is free")?;
        *port = listener.local_addr()?.port();
        held.push(listener);
    }
    Ok(())
}
