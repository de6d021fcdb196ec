"""Events for subscriptions: what raises them, how they are queued, and how they are sent."""
