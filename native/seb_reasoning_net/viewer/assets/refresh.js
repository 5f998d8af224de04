// Turns any number of calls into one run of a task at a time, with a pause between runs.

const PAUSE_MS = 200;

/** The task always runs once more after the last call, so what it shows is never left behind. */
export function coalesced(task, signal) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted && !signal.aborted) {
        wanted = false;
        await task();
        await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      }
    } finally {
      running = false;
    }
  };
}
