//! Connects to whichever of a host's addresses answers first, so that a silent one costs a moment and not the attempt.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::timeout;

use super::failure::Failure;

/// What RFC 8305 advises.
const HEAD_START: Duration = Duration::from_millis(250);
/// A slot is reckoned to need no more files than this.
const AT_ONCE: usize = 2;
/// Before the oldest try makes room for another. Long enough for one lost packet.
const PATIENCE: Duration = Duration::from_millis(1500);

pub async fn connect(addresses: Vec<IpAddr>, port: u16) -> Result<TcpStream, Failure> {
    let (mut untried, mut tries) = (alternate_families(addresses), VecDeque::new());
    let mut failure: Option<io::Error> = None;
    loop {
        if let Some(address) = untried.pop_front() {
            if tries.len() == AT_ONCE {
                tries.pop_front();
            }
            tries.push_back(Box::pin(TcpStream::connect((address, port))));
        } else if tries.is_empty() {
            return Err(Failure::unconnected(port, &failure.unwrap_or(ErrorKind::HostUnreachable.into())));
        }
        match timeout(if tries.len() < AT_ONCE { HEAD_START } else { PATIENCE }, first_to_end(&mut tries)).await {
            Ok(Ok(stream)) => return stream.set_nodelay(true).map(|()| stream).map_err(Failure::connection),
            // A refusal says more than that this machine has no route for one of the families.
            Ok(Err(error)) => {
                failure = failure.filter(|known| known.kind() == ErrorKind::ConnectionRefused).or(Some(error))
            }
            Err(_) => {}
        }
    }
}

async fn first_to_end<F: Future>(tries: &mut VecDeque<Pin<Box<F>>>) -> F::Output {
    poll_fn(|context| {
        for place in 0..tries.len() {
            if let Poll::Ready(outcome) = tries[place].as_mut().poll(context) {
                tries.remove(place);
                return Poll::Ready(outcome);
            }
        }
        Poll::Pending
    })
    .await
}

fn alternate_families(addresses: Vec<IpAddr>) -> VecDeque<IpAddr> {
    let (six, four): (Vec<_>, Vec<_>) = addresses.into_iter().partition(IpAddr::is_ipv6);
    (0..six.len().max(four.len())).flat_map(|place| [six.get(place), four.get(place)]).flatten().copied().collect()
}
