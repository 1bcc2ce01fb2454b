const POLL_URL = "{{url}}";

async function handle(event) {
  // An event can come twice, so remember its id. One that is not JSON has a `body` instead.
  console.log(event.event_id, event.event_name, JSON.stringify(event.payload ?? event.body));
}

// Gives null if it is worth trying again.
async function poll(ack) {
  const answer = await fetch(POLL_URL, {
    method: "POST",
    headers: {
      authorization: `Bearer ${process.env.POLL_TOKEN}`,
      "content-type": "application/json",
    },
    body: JSON.stringify({ limit: 10, wait_seconds: 30, ack }),
  }).catch(console.error);
  if (!answer || answer.status >= 500) return null;
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

// Events are acknowledged by the next poll. Without that, they come again.
let ack = null;
while (true) {
  const page = await poll(ack);
  if (page) {
    for (const event of page.data) await handle(event);
    ack = page.cursor;
  } else {
    await new Promise((resolve) => setTimeout(resolve, 5000));
  }
}
