//! The array parameters of a launch.

use obsidian_ir::{ArrayParam, Role};

use crate::code::Program;
use crate::group::Clock;
use crate::history::History;
use crate::request::{Checked, Kind, Named, Request};
use crate::thread::read;
use crate::{Memory, Report, ReportKind};

pub struct Globals<'a>(Vec<Array<'a>>);

struct Array<'a> {
    param: Param<'a>,
    memory: Memory<'a>,
    /// All that the kernel may assume of the array's address.
    alignment: usize,
    /// An input's stays empty.
    history: History,
}

struct Param<'a> {
    number: usize,
    declared: &'a ArrayParam,
}

impl Named for Param<'_> {
    fn name(&self) -> String {
        let role = match self.declared.role {
            Role::Input => "input",
            Role::Output | Role::Prefix | Role::Front => "output",
            Role::Mutable => "mutable",
            Role::Scratch(_) => "scratch",
        };
        format!("array parameter {} ({role})", self.number)
    }

    fn element_size(&self) -> usize {
        self.declared.element.size.max(1)
    }
}

impl Memory<'_> {
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Memory::Read(bytes) => bytes,
            Memory::Write(bytes) => bytes,
        }
    }
}

impl<'a> Globals<'a> {
    pub fn new(program: &'a Program, arrays: &'a mut [Memory<'_>]) -> Result<Self, Report> {
        let declared = &program.signature.arrays;
        Report::unless_equal("arrays", declared.len(), arrays.len())?;
        let arrays = declared.iter().zip(arrays).enumerate().map(|(number, (declared, memory))| {
            let param = Param { number, declared };
            let invalid = |why| Err(Report::new(ReportKind::Invalid, format!("{} {why}", param.name())));
            let memory = match (declared.role, memory) {
                (Role::Input, memory) => Memory::Read(memory.bytes()),
                (_, Memory::Write(bytes)) => Memory::Write(bytes),
                (_, Memory::Read(_)) => return invalid("needs `Memory::Write`"),
            };
            if !memory.bytes().len().is_multiple_of(param.element_size()) {
                return invalid("is given bytes that end inside an element");
            }
            let sizes = declared.element.fields.iter().map(|field| field.ty.size());
            let history = History::new(memory.bytes().len(), sizes.clone());
            Ok(Array { param, memory, alignment: sizes.fold(program.alignment, usize::max), history })
        });
        arrays.collect::<Result<_, _>>().map(Self)
    }

    /// Checks an access, and gives its bytes.
    #[inline]
    pub fn access(&mut self, number: usize, request: &Request, clock: &Clock) -> Checked<Memory<'_>> {
        let Array { param, memory, alignment, history } = &mut self.0[number];
        let bytes = request.bytes(param, 0, memory.bytes().len(), *alignment)?;
        match memory {
            Memory::Read(memory) if request.kind == Kind::Read => Ok(Memory::Read(&memory[bytes])),
            Memory::Read(_) => Err(request.refuse(ReportKind::ReadOnly, param, ", which may only be read")),
            Memory::Write(memory) => {
                history
                    .record(request, &bytes, clock)
                    .map_err(|race| request.refuse_race(param, 0, race).at(Some(number), &bytes))?;
                if param.declared.role.is_output()
                    && request.kind != Kind::Write
                    && let Some(byte) = history.first_unwritten(&bytes)
                {
                    return Err(request.refuse_unwritten(param, byte).at(Some(number), &bytes));
                }
                Ok(Memory::Write(&mut memory[bytes]))
            }
        }
    }

    /// Checks that every field of every output has been written.
    pub fn check_outputs(&self) -> Result<(), Report> {
        for Array { param, memory, history, .. } in self.0.iter().rev() {
            let promised = match param.declared.role {
                Role::Output => usize::MAX,
                Role::Prefix => read(self.0[param.number + 1].memory.bytes()) as usize,
                Role::Front | Role::Input | Role::Mutable | Role::Scratch(_) => 0,
            };
            let starts = (0..memory.bytes().len()).step_by(param.element_size());
            for (element, start) in starts.take(promised).enumerate() {
                for (number, field) in param.declared.element.fields.iter().enumerate() {
                    let start = start + field.offset;
                    if history.first_unwritten(&(start..start + field.ty.size())).is_some() {
                        let message =
                            format!("no thread writes field {number} of element {element} of {}", param.name());
                        return Err(Report::new(ReportKind::Unwritten, message));
                    }
                }
            }
        }
        Ok(())
    }
}
