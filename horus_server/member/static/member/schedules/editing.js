// Saves what a form's user changed, without undoing what someone else changed meanwhile.

// Of these lists, the form holds only whether "email" is in them.
const DESTINATIONS = ["deliver_to", "alert_to"];
const MAX_TRIES = 3;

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
    const edited = Object.keys(values).filter((name) => values[name] !== initial[name]);
    const conflicts = edited.filter(
      (name) => !DESTINATIONS.includes(name) && ![schedule[name], values[name]].includes(current[name]),
    );
    if (conflicts.length) {
      // Once the user has been told of these values, saving again replaces them.
      const theirs = pick(current, conflicts);
      [schedule, initial] = [{ ...schedule, ...theirs }, { ...initial, ...theirs }];
      throw new EditConflict(theirs);
    }
    const fields = withDestinations(pick(values, edited), current);
    try {
      return await client.updateSchedule(schedule.id, fields, { ifMatch: current.etag });
    } catch (error) {
      if (error.status !== 412 || tries === MAX_TRIES) throw error;
      return save(values, tries + 1);
    }
  };
}

/** Turns the form's checkboxes into lists that keep the schedule's other destinations. */
export function withDestinations(values, schedule) {
  const lists = DESTINATIONS.filter((name) => name in values).map((name) => {
    const others = schedule[name].filter((destination) => destination !== "email");
    return [name, values[name] ? [...others, "email"] : others];
  });
  return { ...values, ...Object.fromEntries(lists) };
}

function pick(values, names) {
  return Object.fromEntries(names.map((name) => [name, values[name]]));
}
