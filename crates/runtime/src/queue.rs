//! The one way by which work reaches a device: it is checked, then run or captured.

use std::sync::Arc;

use obsidian_ir::{Error, ErrorKind, Fault, Result, Role};
use parking_lot::MutexGuard;

use crate::backend::{Program, Span};
use crate::buffer::Memory;
use crate::capture::Capture;
use crate::ledger::{Checks, Doubts, Ledger, Status};
use crate::scratch::{Need, StreamScratch};
use crate::{Device, Region, pending};

/// Whoever holds a device's queue is alone in touching its memory and its stream.
#[derive(Default)]
pub(crate) struct Queue {
    pub(crate) ledger: Ledger,
    /// That of [`Device::capture`], while it lasts.
    pub(crate) capture: Option<(std::thread::ThreadId, Capture)>,
    /// What the caller's own graphs use. There is no telling when they run, or when they are gone.
    pub(crate) callers: Capture,
    pub(crate) launches: u64,
    scratch: StreamScratch,
}

/// What a launch, a copy or a zeroing uses.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) regions: &'a [Region<'a>],
    pub(crate) roles: &'a [Role],
    pub(crate) program: Option<&'a Arc<Program>>,
    /// `None` if it cannot fail.
    pub(crate) faults: Option<&'a Arc<[Fault]>>,
    pub(crate) scratch: Option<Need>,
}

/// The memory that the queue finds for a job.
pub(crate) struct Hidden {
    /// The address of a zeroed failure record, if the job can fail.
    pub(crate) record: Option<u64>,
    pub(crate) scratch: Option<Span>,
}

impl<'a> Job<'a> {
    pub(crate) fn plain(regions: &'a [Region<'a>], roles: &'a [Role]) -> Self {
        Self { regions, roles, program: None, faults: None, scratch: None }
    }

    pub(crate) fn uses(self) -> impl Iterator<Item = (Region<'a>, Role)> + Clone {
        self.regions.iter().copied().zip(self.roles.iter().copied())
    }

    fn check(self, device: &Device) -> Result<()> {
        for (number, (region, role)) in self.uses().enumerate() {
            if region.device().id() != device.id() {
                let message = format!("an array belongs to another `Device`, on {}", region.device());
                return Err(Error::new(ErrorKind::Argument, message)
                    .help("clone one `Device`, or bring the array over with `move_to` or `copy_to`"));
            }
            pending::check(region, role != Role::Input)?;
            let overlaps = |(other, &bytes): (usize, &Region<'_>)| other != number && region.overlaps(bytes);
            if role != Role::Input && self.regions.iter().enumerate().any(overlaps) {
                return Err(Error::new(
                    ErrorKind::Argument,
                    "an array that is written overlaps another argument",
                )
                .help("use one view for both, or write to another array"));
            }
        }
        Ok(())
    }
}

impl Device {
    /// Calls `work` with the queue held.
    pub(crate) fn submit(&self, job: Job<'_>, work: impl FnOnce(Hidden) -> Result<()>) -> Result<()> {
        job.check(self)?;
        let queue = &mut *self.queue();
        if let Some(capture) = queue.own_capture() {
            return capture.record_own(self, job, work);
        }
        match queue.capture {
            Some(_) => return Err(self.being_captured("queue work from another thread")),
            None if self.backend().is_capturing()? => return queue.callers.record_callers(self, job, work),
            None => {}
        }
        let needed = job.uses().filter(|&(region, role)| region.depends_on_contents(role));
        let written = job.uses().filter(|&(_, role)| role != Role::Input).map(|(region, _)| region);
        let scratch = job.scratch.map(|need| queue.scratch.take(self.pool(), need)).transpose()?;
        let status = queue.run(
            self,
            needed.filter_map(|(region, _)| region.memory()),
            written.clone().filter_map(Region::memory),
            job.faults.map_or(Checks::None, Checks::Kernel),
            |record| work(Hidden { record, scratch }),
        );
        // The simulator can stop halfway through a launch.
        let status = status.inspect_err(|_| queue.scratch = StreamScratch::default())?;
        queue.launches += u64::from(job.program.is_some());
        match status {
            // A cudarc slice cannot be marked unreadable, so its owner is told now.
            Status::Spoiled(error) if written.into_iter().any(|region| region.memory().is_none()) => Err(error),
            _ => job.regions.iter().try_for_each(|region| region.record_use()),
        }
    }

    /// The queue, unless its work is being captured. `task` completes "cannot ...".
    pub(crate) fn running_queue(&self, task: &str) -> Result<MutexGuard<'_, Queue>> {
        let queue = self.queue();
        if self.backend().is_capturing()? { Err(self.being_captured(task)) } else { Ok(queue) }
    }

    /// The same, with a verdict on every launch so far.
    pub(crate) fn settled_queue(&self, task: &str) -> Result<MutexGuard<'_, Queue>> {
        let mut queue = self.running_queue(task)?;
        queue.settle(self)?;
        Ok(queue)
    }

    /// Keeps an error for the end of this thread's [`Device::capture`], or else for the next wait.
    pub(crate) fn spoil_capture(&self, error: &Error) {
        let queue = &mut *self.queue();
        let capture = match queue.own_capture() {
            Some(own) => own,
            None => &mut queue.callers,
        };
        capture.failure.get_or_insert_with(|| error.clone());
    }

    /// Keeps an error for the next wait, for a caller that cannot return it.
    #[doc(hidden)]
    pub fn report_later(&self, error: &Error) {
        self.queue().ledger.note(error);
    }

    fn being_captured(&self, task: &str) -> Error {
        Error::new(ErrorKind::Argument, format!("cannot {task} while the work of {self} is being captured"))
            .help("a capture only records launches: do this before it begins, or after it ends")
    }
}

impl Queue {
    /// The [`Device::capture`] that this thread is in.
    pub(crate) fn own_capture(&mut self) -> Option<&mut Capture> {
        let (thread, capture) = self.capture.as_mut()?;
        (*thread == std::thread::current().id()).then_some(capture)
    }

    /// Runs work that depends on the contents of `needed`, and gives its status to `written`.
    pub(crate) fn run<'a>(
        &mut self,
        device: &Device,
        needed: impl Iterator<Item = &'a Arc<Memory>>,
        written: impl Iterator<Item = &'a Arc<Memory>>,
        checks: Checks<'_>,
        work: impl FnOnce(Option<u64>) -> Result<()>,
    ) -> Result<Status> {
        if self.ledger.is_full() {
            self.settle(device)?;
        }
        let mut doubts = Doubts::default();
        for memory in needed {
            doubts.add(memory)?;
        }
        let result = self.ledger.submit(device, checks, doubts, work);
        let status = match &result {
            Ok(status) => status,
            // The simulator stops halfway, whereas work that the driver refuses writes nothing.
            Err(error) if error.kind() == ErrorKind::Simulator => &Status::Spoiled(error.clone()),
            Err(_) => return result,
        };
        written.for_each(|memory| memory.state.lock().status = Some(status.clone()));
        result
    }

    fn settle(&mut self, device: &Device) -> Result<()> {
        let unseen = self.callers.spoil_if_failed(device.backend())?;
        self.ledger.settle(device.backend(), unseen)
    }
}
