//! A large uncompressed file, which is split in place wherever the claims fall.

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::cursor::{ReadCursor, RecordText};
use super::interface::{BatchFn, SourceContext};
use super::view::{FileView, OpenFile, ViewCache};
use crate::input::batch::FileInfo;
use crate::input::file::InputFile;
use crate::input::head::{Peek, read_file_info};
use crate::input::line_count::count_line_ends;
use crate::input::record_splitter::{RecordSplitter, TextRanges};
use crate::input::signature::{ContentType, SIGNATURE_SIZE, check_extension, get_extension_check_size};
use crate::input::storage::Storage;
use crate::{Batch, Result};

/// Below this many grains, reading a file is faster than mapping it.
const MIN_GRAINS_TO_MAP: u64 = 16;

pub(in crate::input) struct PlainFile<'a> {
    file: &'a InputFile,
    info: FileInfo,
    splitter: RecordSplitter,
    /// The range of the text in which this shard's records start.
    selected: Range<u64>,
    bom_size: u64,
    /// The file is open only while a worker uses it, so that any number of files fit in the descriptor limit.
    open_file: Mutex<Weak<OpenFile>>,
    /// Keeps the file open for the whole run, so that it can be renamed or deleted meanwhile.
    retained_file: Option<Arc<OpenFile>>,
}

impl<'a> PlainFile<'a> {
    /// Reads the start of file `file_index`, whose stored `bytes` are selected. Returns `None` unless it is plain.
    pub(in crate::input) fn probe(
        context: &SourceContext<'a>,
        file_index: usize,
        bytes: Range<u64>,
        should_stay_open: bool,
    ) -> Result<Option<PlainFile<'a>>> {
        let (input, file) = (context.input, context.input.get_file(file_index));
        let Some(storage) = file.open_storage()? else { return Ok(None) };
        if let Storage::File { file, snapshot, .. } = &*storage
            && !snapshot.record_ends(file)?
        {
            return Ok(None);
        }
        let (name, size, cache) = (file.get_name(), storage.get_size(), &mut ViewCache::default());
        let mut open_file = OpenFile { storage, mapping: None, text: 0..size };
        let mut view = FileView::new(name, &open_file, cache);
        let head = view.peek(SIGNATURE_SIZE.max(get_extension_check_size(name)))?;
        let ContentType::Text { bom_size } = ContentType::detect(head, input.encoding.is_some())? else {
            return Ok(None);
        };
        check_extension(name, head)?;

        let bom_size = bom_size as u64;
        open_file.text.start = bom_size;
        let view = &mut FileView::new(name, &open_file, cache);
        let (info, body_start) = read_file_info(input, file_index, context.layout, view)?;
        let clamp_to_body = |offset: u64| offset.min(size).saturating_sub(bom_size).max(body_start);
        let mut plain = PlainFile {
            file,
            splitter: RecordSplitter::new(info.records, input.max_record, body_start..size - bom_size)
                .with_footer(info.footer),
            info,
            selected: clamp_to_body(bytes.start)..clamp_to_body(bytes.end),
            bom_size,
            open_file: Mutex::default(),
            retained_file: None,
        };
        if should_stay_open {
            let open_file = plain.map_storage(context, open_file.storage);
            (plain.open_file, plain.retained_file) = (Arc::downgrade(&open_file).into(), Some(open_file));
        }
        Ok(Some(plain))
    }

    /// Returns the number of bytes in which this shard's records start.
    pub(in crate::input) fn get_size(&self) -> u64 {
        self.selected.end - self.selected.start
    }

    fn map_storage(&self, context: &SourceContext<'_>, storage: Arc<Storage>) -> Arc<OpenFile> {
        let mut open_file = OpenFile { text: self.bom_size..storage.get_size(), storage, mapping: None };
        if let Storage::File { file, snapshot, .. } = &*open_file.storage
            && open_file.text.end / context.grain_size >= MIN_GRAINS_TO_MAP
        {
            let selected = open_file.get_file_range(self.selected.clone());
            open_file.mapping = context.input.map_file(file, snapshot.size, selected);
        }
        Arc::new(open_file)
    }

    fn open(&self, context: &SourceContext<'_>) -> Result<Arc<OpenFile>> {
        let mut shared = self.open_file.lock();
        if let Some(open_file) = shared.upgrade() {
            return Ok(open_file);
        }
        let storage = self.file.open_storage().map_err(|error| error.in_file(self.file.get_name()))?;
        let open_file = self.map_storage(context, storage.expect("a plain file has storage"));
        *shared = Arc::downgrade(&open_file);
        Ok(open_file)
    }

    /// Passes the records of `grains`, counted from this file's first, to `on_batch`.
    pub(super) fn read_grains(
        &self,
        context: &SourceContext<'_>,
        cursor: &mut ReadCursor,
        grains: Range<u64>,
        on_batch: BatchFn<'_>,
    ) -> Result<()> {
        if cursor.open_file.take_if(|(file_index, _)| *file_index != self.info.file_index).is_some() {
            cursor.view_cache.clear();
        }
        let (_, open_file) = match &mut cursor.open_file {
            Some(open_file) => open_file,
            vacant => vacant.insert((self.info.file_index, self.open(context)?)),
        };
        let range = context.get_byte_range(&self.selected, grains);
        let mut view = FileView::new(self.file.get_name(), open_file, &mut cursor.view_cache);
        let text = RecordText { text: &mut view, splitter: &self.splitter, info: &self.info, ends_file: true };
        cursor.position.read_range(context.input, text, range.clone(), on_batch)?;
        view.mark_processed(range);
        Ok(())
    }

    /// Fails if the file has changed since it was opened.
    pub(super) fn verify(&self) -> Result<()> {
        match self.open_file.lock().upgrade() {
            Some(open_file) => open_file.storage.verify().map_err(|error| error.in_file(self.file.get_name())),
            None => self.file.verify(),
        }
    }

    /// Returns the number of the line that holds byte `offset` of the text.
    pub(super) fn find_line(&self, context: &SourceContext<'_>, offset: u64) -> Result<u64> {
        // Mapped pages would stay resident, since their regions are already complete.
        let OpenFile { storage, text, .. } = &*self.open(context)?;
        let unmapped = OpenFile { storage: Arc::clone(storage), mapping: None, text: text.clone() };
        let cache = &mut ViewCache::default();
        let mut view = FileView::new(self.file.get_name(), &unmapped, cache);
        let count_from = |start: u64| {
            view.get(start..offset.min(start + Batch::SIZE as u64)).map(|text| count_line_ends(self.info.records, text))
        };
        Ok(1 + (0..offset).step_by(Batch::SIZE).map(count_from).sum::<Result<u64>>()?)
    }
}
