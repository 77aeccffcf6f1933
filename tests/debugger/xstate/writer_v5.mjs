import { assign, createActor, createMachine, fromPromise, setup } from "xstate";
const critic = createMachine({
  id: "critic",
  initial: "reading",
  states: { reading: { after: { 1: "judged" } }, judged: { type: "final" } },
  output: { score: 7 },
});
const machine = setup({
  actors: {
    critic,
    llm: fromPromise(async ({ input }) => `about ${input.topic}`),
    search: fromPromise(async () => { throw new RangeError("no index"); }),
    publish: fromPromise(() => new Promise(() => {})),
  },
  guards: { isSigned: ({ event }) => event.by.name === "ada" },
}).createMachine({
  id: "writer",
  context: { draft: null, notes: 0, apiKey: "hunter2-hunter2" },
  initial: "work",
  output: ({ context }) => ({ notes: context.notes }),
  states: {
    work: {
      type: "parallel",
      onDone: "judge",
      states: {
        text: { initial: "asking", states: {
          asking: { invoke: { src: "llm", input: { topic: "owls" }, onError: "ok",
            onDone: { target: "ok", actions: assign({ draft: ({ event }) => event.output }) } } },
          ok: { type: "final" } } },
        facts: { initial: "asking", states: {
          asking: { invoke: { id: "search", src: "search", onDone: "ok", onError: "ok" } },
          ok: { type: "final" } } },
      },
    },
    judge: { invoke: { src: "critic", onDone: "review" } },
    review: { on: {
      APPROVE: { target: "publishing", guard: "isSigned" },
      REJECT: { target: "work", guard: () => false },
      NOTE: { actions: assign({ notes: ({ context }) => context.notes + 1 }) },
    } },
    publishing: { invoke: { src: "publish", onDone: "done", onError: "done" }, on: { CANCEL: "done" } },
    done: { type: "final" },
  },
});
