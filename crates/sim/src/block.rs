//! The state of one block, and the scheduler of its threads.

use rand::Rng;

use crate::code::{Meeting, Op, Pc, Program, Shuffle, Source};
use crate::group::{Clock, Group, PerGroup};
use crate::request::{Refusal, Site};
use crate::scratch::Scratch;
use crate::thread::Stop;
use crate::{Grid, Report, ReportKind};

/// The turns that each thread gets, on average, to show that an unwritten read was a race.
const TURNS_TO_EXPLAIN: usize = 256;

pub struct Block<'a> {
    pub program: &'a Program,
    pub number: u32,
    /// Those of each thread in turn.
    pub registers: Vec<u64>,
    /// For each thread, the operation after the one at which it stopped.
    pub pcs: Vec<Pc>,
    pub scratch: Scratch<'a>,
    pub clock: Clock,
    /// The threads that can run.
    ready: Vec<usize>,
    /// How many threads of each group wait for the rest.
    arrived: PerGroup,
}

impl<'a> Block<'a> {
    pub fn new(program: &'a Program, number: u32) -> Self {
        let threads = program.threads;
        Self {
            program,
            number,
            registers: vec![0; threads * program.registers],
            pcs: vec![0; threads],
            scratch: Scratch::new(program),
            clock: Clock::new(threads),
            ready: (0..threads).collect(),
            arrived: vec![Default::default(); threads],
        }
    }

    /// Gives its threads at most this many turns, and says whether all have finished.
    pub fn run(&mut self, grid: &mut Grid<'_>, turns: usize) -> Result<bool, Report> {
        for _ in 0..turns {
            if self.ready.is_empty() {
                return self.check_finished().map(|()| true);
            }
            if let Err(refusal) = self.take_turn(grid) {
                return Err(match *refusal {
                    Refusal { report, site: Some(site) } if report.kind == ReportKind::Unwritten => {
                        self.find_race(&site, grid).unwrap_or(report)
                    }
                    Refusal { report, .. } => report,
                });
            }
        }
        Ok(false)
    }

    /// A read that lacks its barrier finds unwritten memory if the reader happens to go first. So
    /// that the report does not depend on that, the block runs on for a while to meet the writer.
    /// Whatever else goes wrong may follow from the bad read, and is passed over.
    fn find_race(&mut self, read: &Site, grid: &mut Grid<'_>) -> Option<Report> {
        for _ in 0..TURNS_TO_EXPLAIN * self.program.threads {
            if self.ready.is_empty() {
                break;
            }
            if let Err(refusal) = self.take_turn(grid)
                && refusal.report.kind == ReportKind::Race
                && refusal.site.is_some_and(|site| site.overlaps(read))
            {
                return Some(refusal.report);
            }
        }
        None
    }

    /// Runs one of the ready threads until it stops.
    fn take_turn(&mut self, grid: &mut Grid<'_>) -> Result<(), Box<Refusal>> {
        let thread = self.ready.swap_remove(grid.rng.random_range(0..self.ready.len()));
        let stop = self.run_thread(thread, grid);
        grid.polls = if matches!(stop, Stop::Polled) { grid.polls + 1 } else { 0 };
        match stop {
            Stop::Finished => {}
            Stop::Yielded | Stop::Polled => self.ready.push(thread),
            Stop::Waiting(meeting) => {
                self.arrive(thread, meeting).map_err(|report| Box::new(Refusal { report, site: None }))?;
            }
            Stop::Refused(refusal) => {
                self.ready.push(thread);
                return Err(refusal);
            }
        }
        Ok(())
    }

    fn group(&self, thread: usize, meeting: Meeting) -> Group {
        Group::around(thread, meeting.width.into(), self.program.threads)
    }

    /// Makes `thread` wait. The last of a group to arrive lets them all go on.
    fn arrive(&mut self, thread: usize, meeting: Meeting) -> Result<(), Report> {
        let group = self.group(thread, meeting);
        let arrived = &mut self.arrived[group.members.start][group.rank];
        *arrived += 1;
        if (*arrived as usize) < group.members.len() {
            return Ok(());
        }
        *arrived = 0;
        self.check_together(thread, &group)?;
        match meeting.shuffle {
            Some(shuffle) => self.shuffle(shuffle, meeting.width.into(), &group)?,
            None => self.clock.pass_barrier(&group),
        }
        self.ready.extend(group.members);
        Ok(())
    }

    fn shuffle(&mut self, shuffle: Shuffle, width: usize, group: &Group) -> Result<(), Report> {
        let count = self.program.registers;
        for thread in group.members.clone() {
            let source = match shuffle.source {
                Source::At(lane) => {
                    group.members.start
                        + (self.registers[thread * count + lane as usize] as usize & (width - 1))
                }
                Source::Xor(bits) => thread ^ bits as usize,
            };
            if !group.members.contains(&source) {
                let message = format!(
                    "in block {}, thread {thread} {} for the value of thread {source}, but its group is threads {:?}",
                    self.number,
                    self.doing(thread),
                    group.members
                );
                return Err(Report::new(ReportKind::OutOfRange, message));
            }
            self.registers[thread * count + shuffle.into as usize] =
                self.registers[source * count + shuffle.value as usize];
        }
        Ok(())
    }

    /// With no thread ready, any that still waits is in a group that has split up.
    fn check_finished(&self) -> Result<(), Report> {
        (0..self.program.threads).try_for_each(|thread| match self.waits_at(thread) {
            Some(meeting) => self.check_together(thread, &self.group(thread, meeting)),
            None => Ok(()),
        })
    }

    /// Checks that all of `group` stopped where `thread` did.
    fn check_together(&self, thread: usize, group: &Group) -> Result<(), Report> {
        let Some(other) = group.members.clone().find(|&other| self.pcs[other] != self.pcs[thread]) else {
            return Ok(());
        };
        let message = format!(
            "in block {}, thread {thread} {}, but thread {other} of its group {}",
            self.number,
            self.doing(thread),
            self.doing(other)
        );
        Err(Report::new(ReportKind::Divergence, message))
    }

    /// The operations up to the one at which `thread` stopped.
    fn behind(&self, thread: usize) -> &[Op] {
        &self.program.ops[..self.pcs[thread] as usize]
    }

    fn waits_at(&self, thread: usize) -> Option<Meeting> {
        if let Some(&Op::Meet(meeting)) = self.behind(thread).last() { Some(meeting) } else { None }
    }

    /// Describes a thread that is not ready. Barriers and shuffles are each numbered from one, in
    /// the order of the kernel's text.
    fn doing(&self, thread: usize) -> String {
        let Some(Meeting { width, shuffle }) = self.waits_at(thread) else {
            return "has finished".into();
        };
        let is_alike = |op: &&Op| matches!(op, Op::Meet(other) if other.shuffle.is_some() == shuffle.is_some());
        let number = self.behind(thread).iter().filter(is_alike).count();
        format!("waits at {} {number} (width {width})", if shuffle.is_some() { "shuffle" } else { "barrier" })
    }
}
