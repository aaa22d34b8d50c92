//! Reads chosen rows of a flat column. Below a list, its *rows* are the entries of the list's levels.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parquet::basic::Encoding;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;
use veer_expr::{
    Buffer, Column, Data, Error, Physical, Result, SqlType, Strings, Vector, VectorBuilder, View, all_true,
};

use super::hybrid::Hybrid;
use super::leaf::Leaf;
use super::levels::Presence;
use super::page::{Header, Levels, PageData, PageKind, Pages};
use super::plain::{Plain, Take};
use super::transcode::to_plain;
use crate::error::corrupt;
use crate::file::OpenFile;
use crate::file_format::compact::compact;
use crate::file_format::format::{ColumnDecoder, Page};
use crate::file_format::layout::Layout;
use crate::file_format::rows::{Decoded, Rows};
use crate::file_format::size::HUGE_PAGE_BYTES;
use crate::types::widen::widen;
use veer_expr::accelerated;

/// When fewer than one row in this many is wanted, picking out their codes beats unpacking all.
const SPARSE: usize = 8;

pub struct FlatReader {
    pages: Pages,
    descriptor: ColumnDescPtr,
    leaf: Leaf,
    /// The table's type.
    ty: SqlType,
    group_rows: u32,
    /// The rows of the last data page whose header was read.
    page_rows: Range<u32>,
    page: Option<DataPage>,
    /// The dictionary is read when a page needs it.
    dictionary_header: Option<Header>,
    dictionary: Option<Dictionary>,
    /// What an index says of the data pages, if rows were chosen by that.
    expected: Option<Arc<[Page]>>,
    scratch: [Vec<u32>; 2],
    loading_time: Duration,
}

/// Some rows, from any number of pages. The codes are those of the latest rows.
#[derive(Default)]
pub struct Read {
    codes: Vec<u32>,
    pieces: Vec<Vector>,
}

struct DataPage {
    presence: Option<Presence>,
    values: PageValues,
}

enum PageValues {
    Coded(Hybrid),
    Plain(Plain),
}

struct Dictionary {
    values: Plain,
    /// Also the code of NULL.
    len: u32,
    has_null: bool,
    entries: Option<Arc<Vector>>,
}

impl FlatReader {
    pub fn new(file: Arc<OpenFile>, chunk: &ColumnChunkMetaData, rows: u32, leaf: &Leaf, ty: &SqlType) -> FlatReader {
        let mut leaf = leaf.clone();
        // Text that reads as bytes keeps its NULs.
        if *ty == SqlType::Bytea && leaf.layout == Layout::Text {
            leaf.layout = Layout::Binary;
        }
        FlatReader {
            pages: Pages::new(file, chunk),
            descriptor: chunk.column_descr_ptr(),
            leaf,
            ty: ty.clone(),
            group_rows: rows,
            page_rows: 0..0,
            page: None,
            dictionary_header: None,
            dictionary: None,
            expected: None,
            scratch: Default::default(),
            loading_time: Duration::ZERO,
        }
    }

    /// The header of the data page that holds `row`.
    fn seek(&mut self, row: u32) -> Result<Header> {
        let expected = self.expected.clone();
        let expected = expected.as_ref().map(|all| (&all[0], &all[all.partition_point(|page| page.rows.end <= row)]));
        loop {
            // Where all bytes are at hand, walking the headers also checks the rows that come before the page.
            if let Some((first, page)) = expected.filter(|_| !self.pages.is_local())
                && self.pages.position() >= first.bytes.start
            {
                self.pages.jump_to(page.bytes.start);
                self.page_rows = page.rows.start..page.rows.start;
            }
            let start = self.pages.position();
            let header = self.pages.next_header()?;
            match header.kind {
                PageKind::Dictionary if self.page_rows.end > 0 => return Err(corrupt("it has too few rows")),
                PageKind::Dictionary => self.dictionary_header = Some(header),
                PageKind::Other => {}
                PageKind::DataV1 | PageKind::DataV2 => {
                    self.page_rows = self.page_rows.end..self.page_rows.end + header.values as u32;
                    if self.page_rows.end > self.group_rows {
                        return Err(corrupt("its pages do not add up to the rows of the row group"));
                    }
                    if row < self.page_rows.end {
                        let found = Page { rows: self.page_rows.clone(), bytes: start..self.pages.position() };
                        return if expected.is_none_or(|(_, page)| *page == found) {
                            Ok(header)
                        } else {
                            Err(false_index())
                        };
                    }
                }
            }
            if expected.is_some_and(|(_, page)| start >= page.bytes.start) {
                return Err(false_index());
            }
        }
    }

    /// Loads the page that holds `row`, which lies past the last one. Gives its rows and its levels.
    pub fn load(&mut self, row: u32) -> Result<(Range<u32>, Levels)> {
        let started = Instant::now();
        self.page = None;
        let (page, levels) = self.load_page(row)?;
        self.page = Some(page);
        self.loading_time += started.elapsed();
        Ok((self.page_rows.clone(), levels))
    }

    fn load_page(&mut self, row: u32) -> Result<(DataPage, Levels)> {
        let header = self.seek(row)?;
        let coded = matches!(header.encoding()?, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY);
        if !coded && self.has_huge_dictionary() {
            self.dictionary = None;
        }
        if let Some(header) = self.dictionary_header.as_ref().filter(|_| coded && self.dictionary.is_none()) {
            let values = self.leaf.layout.plain(self.pages.dictionary(header)?, header.values)?;
            self.dictionary = Some(Dictionary { values, len: header.values as u32, has_null: false, entries: None });
        }
        let PageData { presence, levels, values: bytes } = self.pages.data(&header, &self.descriptor)?;
        let count = presence.as_ref().map_or(header.values, |presence| presence.rank(header.values as u32) as usize);
        if !coded || count == 0 && self.dictionary.is_none() {
            let plain = self.leaf.layout.plain(to_plain(&self.descriptor, header.encoding()?, bytes, count)?, count)?;
            return Ok((DataPage { presence, values: PageValues::Plain(plain) }, levels));
        }
        if let Some(dictionary) = self.dictionary.as_mut().filter(|known| presence.is_some() && !known.has_null) {
            (dictionary.has_null, dictionary.entries) = (true, None);
        }
        Ok((DataPage { presence, values: PageValues::Coded(Hybrid::new(bytes)?) }, levels))
    }

    /// Its codes are looked up at once, since whoever is given codes may keep the dictionary.
    fn has_huge_dictionary(&self) -> bool {
        let is_flat = self.descriptor.max_rep_level() == 0;
        is_flat && self.dictionary_header.as_ref().is_some_and(|header| header.uncompressed_bytes > HUGE_PAGE_BYTES)
    }

    fn convert(&self, stored: Vector) -> Result<Vector> {
        if self.leaf.is_narrow_decimal() && stored.physical() == Physical::I128 {
            return Err(corrupt("a decimal has more digits than its type"));
        }
        widen(self.leaf.convert(stored)?, &self.leaf.ty, &self.ty)
    }

    fn look_up(&self, codes: &[u32]) -> Result<Vector> {
        let dictionary = self.dictionary.as_ref().expect("codes have a dictionary");
        let (data, null) = (dictionary.values.take(Take::Positions(codes))?.data, dictionary.len);
        let valid = dictionary.has_null.then(|| codes.iter().map(|&code| code != null).collect::<Buffer<bool>>());
        self.convert(Vector { data, valid: valid.filter(|valid| !all_true(valid)) })
    }

    pub fn read_into(&mut self, mut rows: Rows, Read { codes, pieces }: &mut Read) -> Result<()> {
        while rows.len() > 0 {
            if rows.span().start >= self.page_rows.end {
                self.load(rows.span().start)?;
            }
            let (here, later) = rows.split(self.page_rows.end);
            let (page, base) = (self.page.as_mut().expect("a page is loaded"), self.page_rows.start);
            match (&mut page.values, &self.dictionary) {
                (PageValues::Coded(hybrid), Some(dictionary)) => {
                    codes.reserve(rows.len() + 32);
                    let mut reader =
                        CodeReader { hybrid, presence: page.presence.as_ref(), base, null: dictionary.len };
                    reader.read(here, &mut self.scratch, codes)?;
                }
                (PageValues::Coded(_), None) => return Err(corrupt("a page refers to a dictionary that is missing")),
                (PageValues::Plain(plain), _) => {
                    let values = read_plain(plain, page.presence.as_ref(), base, here)?;
                    if !codes.is_empty() {
                        pieces.push(self.look_up(&std::mem::take(codes))?);
                    }
                    pieces.push(self.convert(values)?);
                }
            }
            if !codes.is_empty() && self.has_huge_dictionary() {
                pieces.push(self.look_up(&std::mem::take(codes))?);
            }
            rows = later;
        }
        Ok(())
    }

    pub fn decoded(&self, Read { codes, mut pieces }: Read) -> Result<Decoded> {
        if pieces.is_empty() {
            return Ok(Decoded::Codes(codes.into()));
        }
        if !codes.is_empty() {
            pieces.push(self.look_up(&codes)?);
        }
        Ok(Decoded::Values(concatenate(pieces).into()))
    }
}

fn false_index() -> Error {
    corrupt("its page index does not match its pages")
}

impl ColumnDecoder for FlatReader {
    fn read(&mut self, rows: Rows) -> Result<Decoded> {
        let mut read = Read::default();
        self.read_into(rows, &mut read)?;
        self.decoded(read)
    }

    fn expect_pages(&mut self, pages: Arc<[Page]>) {
        self.expected = Some(pages);
    }

    fn column(&mut self, codes: Buffer<u32>) -> Result<Column> {
        if self.ty.physical() == Physical::Bytes {
            return Ok(Column::Indexed { indices: codes, entries: self.dictionary()? });
        }
        Ok(self.look_up(&codes)?.into())
    }

    fn dictionary_len(&self) -> usize {
        self.dictionary.as_ref().map_or(0, |dictionary| dictionary.len as usize + usize::from(dictionary.has_null))
    }

    fn dictionary(&mut self) -> Result<Arc<Vector>> {
        let dictionary = self.dictionary.as_ref().expect("codes have a dictionary");
        let entries = match &dictionary.entries {
            Some(entries) => return Ok(entries.clone()),
            None if dictionary.has_null => self.look_up(&(0..=dictionary.len).collect::<Vec<_>>())?,
            None => self.convert(dictionary.values.take(Take::Range(0..dictionary.len as usize))?)?,
        };
        Ok(self.dictionary.as_mut().expect("codes have a dictionary").entries.insert(Arc::new(entries)).clone())
    }

    fn loading_time(&self) -> Duration {
        self.loading_time
    }
}

/// A dictionary-encoded page.
struct CodeReader<'a> {
    hybrid: &'a mut Hybrid,
    presence: Option<&'a Presence>,
    /// The page's first row.
    base: u32,
    null: u32,
}

impl CodeReader<'_> {
    fn read(&mut self, rows: Rows, [unpacked, present]: &mut [Vec<u32>; 2], out: &mut Vec<u32>) -> Result<()> {
        let span = rows.span();
        unpacked.clear();
        match rows {
            Rows::Some(rows) if rows.len() * SPARSE < span.len() => self.pick(rows, unpacked, present, out),
            Rows::Some(rows) if rows.len() < span.len() => {
                self.read_all(span.clone(), present, unpacked)?;
                compact(unpacked, rows, span.start, out);
                Ok(())
            }
            _ => self.read_all(span, present, out),
        }
    }

    fn read_all(&mut self, rows: Range<u32>, present: &mut Vec<u32>, out: &mut Vec<u32>) -> Result<()> {
        let rows = rows.start - self.base..rows.end - self.base;
        let Some(presence) = self.presence else {
            let start = out.len();
            self.hybrid.read(rows.start as usize..rows.end as usize, out)?;
            return self.check(&out[start..]);
        };
        present.clear();
        self.hybrid.read(presence.rank(rows.start) as usize..presence.rank(rows.end) as usize, present)?;
        self.check(present)?;
        presence.spread(rows, present, self.null, out);
        Ok(())
    }

    fn pick(
        &mut self,
        rows: &[u32],
        positions: &mut Vec<u32>,
        present: &mut Vec<u32>,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        let (base, start) = (self.base, out.len());
        let Some(presence) = self.presence else {
            self.hybrid.pick(rows, base, out)?;
            return self.check(&out[start..]);
        };
        accelerated(
            #[inline(always)]
            || {
                for &row in rows.iter().filter(|&&row| presence.has(row - base)) {
                    positions.push(presence.rank(row - base));
                }
            },
        );
        present.clear();
        self.hybrid.pick(positions, 0, present)?;
        self.check(present)?;
        let mut present = present.iter().copied();
        out.extend(
            rows.iter().map(|&row| presence.has(row - base).then(|| present.next()).flatten().unwrap_or(self.null)),
        );
        Ok(())
    }

    fn check(&self, codes: &[u32]) -> Result<()> {
        let greatest = accelerated(
            #[inline(always)]
            || codes.iter().fold(0, |greatest, &code| code.max(greatest)),
        );
        if greatest >= self.null && !codes.is_empty() {
            return Err(corrupt("a code lies past the end of its dictionary"));
        }
        Ok(())
    }
}

fn read_plain(plain: &Plain, presence: Option<&Presence>, base: u32, rows: Rows) -> Result<Vector> {
    let mut positions: Vec<u32> = match rows {
        Rows::All(range) if presence.is_none() => {
            return plain.take(Take::Range((range.start - base) as usize..(range.end - base) as usize));
        }
        Rows::All(range) => (range.start - base..range.end - base).collect(),
        Rows::Some(rows) => rows.iter().map(|&row| row - base).collect(),
    };
    let valid = presence.map(|presence| {
        let mut valid = vec![false; positions.len()];
        accelerated(
            #[inline(always)]
            || {
                for (position, valid) in positions.iter_mut().zip(&mut valid) {
                    (*valid, *position) = (presence.has(*position), presence.rank(*position));
                }
            },
        );
        valid
    });
    let data = plain.take(Take::Positions(&positions))?.data;
    Ok(Vector { data, valid: valid.filter(|valid| !all_true(valid)).map(Buffer::from) })
}

/// Strings keep pointing into their pages, of which each piece has one.
fn concatenate(mut pieces: Vec<Vector>) -> Vector {
    if pieces.len() == 1 {
        return pieces.remove(0);
    }
    let rows = pieces.iter().map(Vector::len).sum();
    if pieces[0].physical() != Physical::Bytes {
        let mut all = VectorBuilder::with_capacity(pieces[0].physical(), rows);
        pieces.into_iter().for_each(|piece| all.extend(&piece.into()));
        return all.finish();
    }
    let (mut views, mut blocks) = (Vec::with_capacity(rows), Vec::new());
    for piece in &pieces {
        let Data::Bytes(strings) = &piece.data else { continue };
        let block = (blocks.len() as u128) << 64;
        views.extend(
            strings.views.iter().map(|view| View::from_bits(view.bits() + u128::from(!view.is_inline()) * block)),
        );
        blocks.extend_from_slice(&strings.blocks);
    }
    let valid = pieces.iter().any(|piece| piece.valid.is_some());
    let valid =
        valid.then(|| pieces.iter().flat_map(|piece| (0..piece.len()).map(|row| piece.is_valid(row))).collect());
    Vector::new(Strings { views: views.into(), blocks: blocks.into() }, valid)
}
