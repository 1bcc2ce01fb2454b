"""A sender's work through Svix's Python library, which refuses an answer that lacks a field."""

import json
import os
import queue
import threading
import time
import unittest
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from svix import Webhook, api, models
from svix.exceptions import HttpError, HTTPValidationError

svix = api.Svix(os.environ["SVIX_TOKEN"], api.SvixOptions(server_url=os.environ["SVIX_SERVER_URL"]))
arrivals = queue.Queue()


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        arrivals.put((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
threading.Thread(target=server.serve_forever, daemon=True).start()
URL = f"http://127.0.0.1:{server.server_port}/"


def eventually(check):
    deadline = time.monotonic() + 60
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError("the check never passed")
        time.sleep(0.05)
    return result


class Sender(unittest.TestCase):
    def setUp(self):
        schemas = {"1": {"type": "object", "examples": [{"total": 1}]}}
        svix.event_type.upsert("invoice.paid", models.EventTypeUpsertIn(description="Paid", schemas=schemas))
        self.app = svix.application.get_or_create(models.ApplicationIn(name="Acme", uid=self.id())).uid
        endpoint = models.EndpointIn(url=URL, event_types=["invoice.paid"], throttle_rate=100)
        self.endpoint = svix.endpoint.create(self.app, endpoint).id
        self.at = (self.app, self.endpoint)

    def send(self, event_type="invoice.paid"):
        return svix.message.create(self.app, models.MessageIn(event_type=event_type, payload={"to": "Zoë"}))

    def arrival(self):
        body, headers = arrivals.get(timeout=60)
        Webhook(svix.endpoint.get_secret(*self.at).key).verify(body, headers)
        return headers["Svix-Id"], json.loads(body)

    def test_sends_and_reads_history(self):
        self.send("user.created")
        message = self.send()
        self.assertEqual(self.arrival(), (message.id, {"to": "Zoë"}))
        [attempt] = eventually(lambda: svix.message_attempt.list_by_endpoint(*self.at).data)
        self.assertEqual(svix.message_attempt.list_by_msg(self.app, message.id).data, [attempt])
        self.assertEqual(svix.message_attempt.get(self.app, message.id, attempt.id).response_status_code, 204)
        [attempted] = svix.message_attempt.list_attempted_messages(*self.at).data
        [destination] = svix.message_attempt.list_attempted_destinations(self.app, message.id).data
        self.assertEqual((attempted.id, destination.id), (message.id, self.endpoint))
        self.assertEqual(svix.endpoint.get_stats(*self.at).success, 1)
        eventually(lambda: svix.endpoint.get_attempt_stats(*self.at).success == 1)

        without_zone = datetime.now(timezone.utc).replace(tzinfo=None) - timedelta(minutes=5)
        self.assertEqual(len(svix.message.list(self.app, api.MessageListOptions(after=without_zone)).data), 2)
        svix.message_attempt.resend(self.app, message.id, self.endpoint)
        self.assertEqual(self.arrival()[0], message.id)
        task = svix.endpoint.recover(*self.at, models.RecoverIn(since=without_zone))
        eventually(lambda: svix.background_task.get(task.id).status == "finished")
        expunged = svix.message.bulk_expunge_content(self.app, models.BulkExpungeContentsIn(ids=[message.id]))
        self.assertEqual(list(expunged.results), [message.id])

    def test_manages_an_endpoint(self):
        [endpoint] = svix.endpoint.list(self.app).data
        self.assertEqual((endpoint.event_types, endpoint.throttle_rate), (["invoice.paid"], 100))
        rotated = svix.endpoint.rotate_secret(*self.at, models.EndpointSecretRotateIn(grace_period_seconds=0))
        self.assertEqual(svix.endpoint.get_secret(*self.at).key, rotated.key)
        svix.endpoint.set_headers(*self.at, models.EndpointHeadersIn(headers={"X-Api-Key": "k"}))
        self.assertEqual(svix.endpoint.get_headers(*self.at).sensitive, ["X-Api-Key"])
        code = "function handler(webhook) { webhook.payload.total += 1; return webhook; }"
        svix.endpoint.transformation.patch(*self.at, models.EndpointTransformationPatch(code=code, enabled=True))
        self.assertEqual(svix.endpoint.transformation.get(*self.at).code, code)
        example = svix.endpoint.send_example(*self.at, models.EventExampleIn(event_type="invoice.paid"))
        self.assertEqual(self.arrival(), (example.id, {"total": 2}))
        self.assertIsNone(svix.endpoint.upsert(*self.at, models.EndpointUpsertIn(url=URL)).event_types)
        svix.endpoint.delete(*self.at)
        self.assertIsNone(svix.endpoint.list(self.app).iterator)

    def test_reads_errors(self):
        with self.assertRaises(HTTPValidationError) as refused:
            svix.endpoint.create(self.app, models.EndpointIn(url="nowhere"))
        self.assertEqual(refused.exception.detail[0].loc, ["body", "url"])
        with self.assertRaises(HttpError) as refused:
            svix.integration.list(self.app)
        self.assertEqual(refused.exception.code, "not_implemented")


unittest.main()
