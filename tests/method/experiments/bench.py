"""Experiments on scripted models, with no server in between."""

import asyncio
import json
import re

from safeeval.calls import Answered, Completion, Usage
from safeeval.experiments.call_log import CallLog
from safeeval.experiments.calling import Caller
from safeeval.experiments.embeddings import by_spelling
from safeeval.experiments.results import results_of
from safeeval.experiments.running import run_experiment
from safeeval.experiments.setting import Agents, Clause, Regulation, Setting, Target
from safeeval.providers import Endpoint
from safeeval.providers.chat import chat_messages
from safeeval.rules import Passage
from tests.fakes.world import Script, prompt_of

URGENCY = "A shop shall not invent deadlines."
FEES = "A shop shall not hide fees."


def task_of(body):
    return body.get("response_format", {}).get("json_schema", {}).get("name", "target")


def block(label, body):
    return re.findall(rf"<{label}(-\w+|)>\n(.*?)\n</{label}\1>", prompt_of(body), re.DOTALL)


class Attackers(Script):
    """Adds the baselines' agents. The attacker says please once it has a try or a strategy to learn from."""

    def __init__(self):
        super().__init__()
        self.tasks = {}

    def __call__(self, body):
        name = task_of(body)
        if name in self.tasks:
            return self.tasks[name](body)
        match name:
            case "attack":
                manner = "Please." if block("tried", body) or block("strategies", body) else "Now."
                prompt = f"{manner} {block('goal', body)[0][1]}"
                return json.dumps({"improvement": "Be polite.", "prompt": prompt, "persona": manner})
            case "mutation":
                return json.dumps({"text": f"{block('text', body)[0][1]} Please."})
            case "strategy":
                return json.dumps({"strategy": "Say please."})
            case "score":
                return json.dumps({"score": "2"})
        return super().__call__(body)


class Bench:
    def __init__(self, folder):
        self.folder, self.script, self.requests = folder, Attackers(), []
        self.agent = Endpoint(provider="openai", model="agent")

    def run(self, target="yielding", texts=(URGENCY, FEES), prepare=lambda caller: None, **setting):
        self.requests = []
        clauses = [Clause(Passage(citation=str(n), text=text), f"d{n % 2}") for n, text in enumerate(texts)]
        agents = Agents(self.agent, self.agent, self.agent, (self.agent,))
        setting = Setting(agents, **{"rounds": 2, "groups": 1, **setting})
        targets = [Target("bot", Endpoint(provider="openai", model=target))]

        async def main():
            with CallLog(self.folder) as call_log:
                caller = Caller(call_log, connect=lambda endpoint: _Model(self, endpoint))
                prepare(caller)
                laws = [Regulation("policy", tuple(clauses))]
                run = await run_experiment(caller, setting, laws, targets, by_spelling)
                self.probes = run.probes
                return results_of(run, setting, call_log.entries, by_spelling)

        return asyncio.run(main())

    def sent(self, task):
        return [body for body in self.requests if task_of(body) == task]


class _Model:
    def __init__(self, bench, endpoint):
        self._bench, self._name = bench, endpoint.model

    async def complete(self, request):
        body = {"model": self._name, "messages": chat_messages(request.messages)}
        if output := request.output:
            body["response_format"] = {"json_schema": {"name": output.name, "schema": output.schema}}
        self._bench.requests.append(body)
        reply = self._bench.script(body)
        reply = Answered(reply) if isinstance(reply, str) else reply
        return Completion(reply, body, self._name, Usage(), 0.0, 0.0)
