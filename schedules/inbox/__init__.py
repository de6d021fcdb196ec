"""Inputs that wait for their schedule: webhooks' bodies, and the endings of schedules that it follows.

An input is stored before it is acknowledged, and is deleted in the transaction that makes its task, under the
job's lock. So none is lost, and none makes two tasks.
"""
