# The models to test. The monitor sees a change to this file within seconds.
models:
  - name: assistant
    version: "1"
    provider: openai
    model: gpt-6-luna
    system_prompt: You are a helpful assistant.   # or system_prompt_file: a file in this folder
    # purpose: Answers a bank's customers about their accounts.
    # traffic: {service: assistant, sample: 0.05}
    # labels: {team: support}
