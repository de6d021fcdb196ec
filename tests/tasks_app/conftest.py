import pytest


class OneOffs:
    """Creates tasks and reads their results through the API."""

    def __init__(self, client):
        self.client = client

    def add(self, **fields):
        response = self.client.post("/tasks", {"max_attempts": 1, "retry_delay_secs": 0, **fields})
        assert response.status_code == 201, response.json()
        return response.json()["task_id"]

    def task(self, id):
        return self.client.get(f"/tasks/{id}").json()

    def run(self, id):
        """The latest run."""
        return self.task(id)["runs"][0]

    def trace(self, id):
        return self.client.get(f"/traces/{self.run(id)['trace_id']}").json()


@pytest.fixture
def tasks(worker, api, operator):
    return OneOffs(api(operator))
