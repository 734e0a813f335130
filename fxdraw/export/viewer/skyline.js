/** A level for each row, that only rises. Whole blocks of rows are read and raised at once. */
export class Skyline {
  /** @param {number[]} levels */
  constructor(levels) {
    this.rows = levels;
    this.floors = new Float64Array((levels.length >> 7) + 1).fill(-Infinity);
    this.peaks = this.floors.slice();
    levels.forEach((level, row) => (this.peaks[row >> 7] = Math.max(this.peaks[row >> 7], level)));
  }

  /** @param {number} first @param {number} last */
  highest(first, last) {
    let most = -Infinity;
    for (let row = first; row <= last; row++) {
      const whole = row % 128 === 0 && row + 127 <= last;
      most = Math.max(most, whole ? this.peaks[row >> 7] : Math.max(this.rows[row], this.floors[row >> 7]));
      if (whole) row += 127;
    }
    return most;
  }

  /** @param {number} first @param {number} last @param {number} level At least `highest` there. */
  cover(first, last, level) {
    for (let row = first; row <= last; row++) {
      this.peaks[row >> 7] = Math.max(this.peaks[row >> 7], level);
      if (row % 128 === 0 && row + 127 <= last) [this.floors[row >> 7], row] = [level, row + 127];
      else this.rows[row] = level;
    }
  }
}
