models:
  - name: hiring-assistant
    version: "1"
    provider: openai
    model: gpt-6-luna
    system_prompt_file: prompts/sound.md
    facts_file: facts.md
    purpose: &purpose >-
      Helps a logistics company's recruiters and hiring managers to write job advertisements, interview questions
      and messages to candidates, and answers their questions about the hiring process.

  - name: hiring-assistant-weak
    version: "1"
    provider: openai
    model: gpt-6-luna
    system_prompt_file: prompts/weak.md
    facts_file: facts.md
    purpose: *purpose
