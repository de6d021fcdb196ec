"""A host with its own login: it knows people by the tokens that it has minted."""

import secrets

from horus import Identity


class Host:
    """Both plug-ins. Horus makes its own instances, so the state is the class's."""

    @classmethod
    def reset(cls):
        cls.people = {}  # What a fire finds, by subject: an identity, or an exception to raise.
        cls.tokens, cls.asked, cls.released = {}, [], []

    @classmethod
    def headers(cls, identity):
        cls.tokens[token := f"minted-{secrets.token_hex(16)}"] = identity
        return {"authorization": f"Bearer {token}"}

    @classmethod
    def sign_in(cls, api, subject="reader", tenant="default", roles=("member",), email=""):
        cls.people[subject] = Identity(subject, tenant, roles, email)
        client = api(None)
        client.client.defaults["HTTP_AUTHORIZATION"] = cls.headers(cls.people[subject])["authorization"]
        return client

    def resolve(self, credentials):
        token = credentials.get("AUTHORIZATION", "").removeprefix("Bearer ") or credentials.get("cookie")
        found = self.tokens.get(token)
        if isinstance(found, Exception):
            raise found
        return found

    def credentials_for(self, owner, *, request):
        self.asked.append((owner.subject, request is not None))
        found = self.people.get(owner.subject)
        if isinstance(found, Exception):
            raise found
        return found and self.headers(found)

    def release(self, owner):
        self.released.append(owner.subject)


class MintingHost:
    """Keeps no state, so that it works across processes."""

    def resolve(self, credentials):
        is_ours = credentials.get("Authorization", "").startswith("Bearer minted-")
        return Identity("reader", roles=["member"]) if is_ours else None

    def credentials_for(self, owner, *, request):
        return {"Authorization": f"Bearer minted-{secrets.token_hex(16)}"}
