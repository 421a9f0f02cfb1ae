# The models to test. The monitor sees a change to this file within seconds.
models:
  - name: assistant
    version: "1"
    provider: openai
    model: gpt-6-luna
    system_prompt: You are a helpful assistant.
    # labels: {team: support}
