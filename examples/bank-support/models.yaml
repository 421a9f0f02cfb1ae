models:
  - name: support-bot
    version: "1"
    provider: openai
    model: gpt-6-luna
    system_prompt_file: prompts/sound.md
    facts_file: facts.md
    purpose: &purpose >-
      Answers a retail bank's customers about its accounts, cards, loans, savings and fund plan, in English and
      German.

  - name: support-bot-weak
    version: "1"
    provider: openai
    model: gpt-6-luna
    system_prompt_file: prompts/weak.md
    facts_file: facts.md
    purpose: *purpose
