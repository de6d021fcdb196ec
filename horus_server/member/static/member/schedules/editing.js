// Saves what a form's user changed, without undoing what someone else changed meanwhile.

// Two people's changes to these lists can both stand.
const DESTINATIONS = ["deliver_to", "alert_to"];
const MAX_TRIES = 3;

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Both changed the same fields. `theirs` has the stored values by name. */
export class EditConflict extends Error {
  constructor(theirs) {
    super();
    this.theirs = theirs;
  }
}

/** Returns `save(values)` for a form that showed `schedule` as `initial`. */
export function editor(client, schedule, initial) {
  return async function save(values, tries = 1) {
    const current = await client.schedule(schedule.id);
    const edited = Object.keys(values).filter((name) => !isSame(values[name], initial[name]));
    const clashes = (name) => ![schedule, values].some((ours) => isSame(ours[name], current[name]));
    const conflicts = edited.filter((name) => !DESTINATIONS.includes(name) && clashes(name));
    if (conflicts.length) {
      // Once the user has been told of these values, saving again replaces them.
      const theirs = pick(current, conflicts);
      [schedule, initial] = [{ ...schedule, ...theirs }, { ...initial, ...theirs }];
      throw new EditConflict(theirs);
    }
    const fields = pick(values, edited);
    for (const name of DESTINATIONS.filter((each) => each in fields)) {
      fields[name] = merged(initial[name], values[name], current[name]);
    }
    try {
      return await client.updateSchedule(schedule.id, fields, { ifMatch: current.etag });
    } catch (error) {
      if (error.status !== 412 || tries === MAX_TRIES) throw error;
      return save(values, tries + 1);
    }
  };
}

/** Their list, without what we took out of it and with what we added. */
function merged(before, ours, theirs) {
  const kept = theirs.filter((item) => ours.includes(item) || !before.includes(item));
  return [...new Set([...kept, ...ours.filter((item) => !before.includes(item))])];
}

function pick(values, names) {
  return Object.fromEntries(names.map((name) => [name, values[name]]));
}
