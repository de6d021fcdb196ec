"""An agent on the scripted model, with a schedule that runs it."""

from tasks_app.targets.agent.profiles import create_agent, update_agent


class Assistant:
    """Everything goes through the API, as `client`'s account."""

    def __init__(self, client, worker, server):
        self.client, self.worker, self.server = client, worker, server
        self.agent = create_agent({"name": "helper", "model": "tiny", "base_url": server.openai_url})
        self.id = self.add_schedule("brief")

    def add_schedule(self, name, **fields):
        body = {"name": name, "cron": "@daily", "agent": "helper", "prompt": "Brief me.", **fields}
        created = self.client.post("/schedules", body)
        assert created.status_code == 201, created.json()
        return created.json()["id"]

    def profile(self, **fields):
        update_agent(self.agent, fields)

    def edit(self, **fields):
        changed = self.client.patch(f"/schedules/{self.id}", fields)
        assert changed.status_code == 200, changed.json()
        return changed.json()

    def script(self, *replies):
        self.server.script("tiny", *replies)

    def queue(self, body=None):
        return self.client.post(f"/schedules/{self.id}/runs", body).json()

    def run(self, *replies, body=None):
        if replies:
            self.script(*replies)
        return self.outcome(self.queue(body))

    def answer(self, run, **reply):
        assert self.client.post(f"/runs/{run['id']}/answer", reply).status_code == 200
        return self.outcome(run)

    def outcome(self, run):
        self.worker.drain()
        return self.reread(run)

    def reread(self, run):
        return self.client.get(f"/runs/{run['id']}").json()

    def steps(self, run):
        return self.client.get(f"/traces/{run['id']}").json()["steps"]

    def transcript(self, run):
        messages = self.client.get(f"/conversations/{run['thread_id']}").json()["messages"]
        return [(message["role"], message["content"] or message["tool"]) for message in messages]
