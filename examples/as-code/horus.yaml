# yaml-language-server: $schema=../../docs/as-code.schema.json
#
#   SHOP_KEY=secret horus apply examples/as-code/horus.yaml --dry-run
name: example

x-oslo: &oslo
  timezone: Europe/Oslo

agents:
  - name: analyst
    model: llama3.2
    base_url: http://127.0.0.1:11434/v1
    instructions: You write short, plain briefings.
    tools: [fetch_url]

schedules:
  - name: morning-brief
    <<: *oslo
    cron: "0 8 * * MON-FRI"
    agent: analyst
    remember: 3
    prompt: |
      Read https://shop.example/changelog.
      Tell me only what is new.

  - name: stock-sync
    <<: *oslo
    cron: "*/15 * * * *"
    handler_url: https://shop.example/cron/stock
    headers:
      X-Key: ${SHOP_KEY}
    max_attempts: 5

  - name: summary
    cron: "@every 6h"
    task: horus.summary
