"""One thread's depth-first search.

A node is the database as one itemset sees it (node.pxd). Its tail is the columns that may extend
the itemset. To visit column a, the pivot, the walker:

1. adds the pivot's item to the itemset, and builds that child node from the columns before a;
2. judges the child's tail, where it keeps the frequent columns and folds the perfect ones;
3. for closed or maximal sets, looks for a superset that beats the child. That may be in its tail,
   or come from a witness: one of the columns after a;
4. reports the child unless it is beaten, and pushes a frame to visit its tail.

The walker keeps its own stack and does not recurse. So it can pause and return to Python, and it
can give the unvisited part of a frame to another thread. Its methods follow the order above, and
then come top-k's ties and the sharing of work.
"""

cimport cython
from libc.math cimport ceil
from libc.stdint cimport int32_t
from libc.stdlib cimport qsort
from libc.string cimport memmove

from ufim._base.runtime cimport (
    Buffer, ThreadFlags, WorkMeter, begin_work, count_work, end_work, extend, read_flag, release,
    reserve,
)
from ufim._base.tolerances cimport SCREENING_SLACK, with_margin
from ufim._kernels.dispatch cimport kernels
from ufim._kernels.types cimport (
    CLOSED, FREQUENT, MAXIMAL, Column, Stats, Target, Vector, plain_vector,
)
from ufim._search cimport native_tuning as tuning
from ufim._search.bits cimport drop_absent_rows, is_beaten, project_bits
from ufim._search.columns cimport project_columns, read_whole_tail, shortlist_witnesses
from ufim._search.harmless cimport first_to_visit
from ufim._search.lattice cimport report_lattice
from ufim._search.node cimport (
    BITS, DENSE, LATTICE, SPARSE, Node, free_node, has_rival, is_perfect, new_node, read_column,
)
from ufim._search.reporter cimport Reporter, compare_items, insert_item
from ufim._search.root cimport Root, SharedNode
from ufim._search.rows cimport project_rows
from ufim._search.tail cimport (
    HIGHEST, LOWEST, absorb_tail, cut_tail, first_items, keep_for_length, read_extreme, sort_tail,
    sort_tail_by_item, tail_holds_rivals,
)
from ufim._search.weighted_lattice cimport is_frequent_in_lattice, project_lattice, tabulate
from ufim._search.workspace cimport Request, Workspace, release_workspace
from ufim._stats.criterion cimport (
    DECISION, FREQUENTNESS, SUPPORT, Criterion, Want, counts_certain_rows, is_antimonotone,
    least_tying_support, may_flush_denormals,
)
from ufim._stats.judge cimport Judge, is_frequent, least_mean_with_same_support, release_judge

# What an itemset's supersets show about it. A superset beats it by having the same support, if
# closed sets are wanted, or by being frequent, if maximal ones are.
cdef enum Standing:
    FAILED = -1  # an exception was raised
    UNBEATEN
    BEATEN
    SUBTREE_BEATEN  # and so is all below it

# A node whose columns from `next` to `stop` are still to be visited.
cdef struct Frame:
    Node* node
    Py_ssize_t next
    Py_ssize_t stop


@cython.final
cdef class Walker:
    """Visits the itemsets below a branch, and hands the wanted ones to its reporter.

    `output` is "count", "support" or "all", as for `DepthFirst`.
    """

    # The stack. Frame 0's node belongs to `shared`. Later nodes are this walker's, and each is
    # used again for every child at its depth.
    cdef Buffer frame_memory
    cdef Frame* frames
    cdef Py_ssize_t n_frames  # allocated
    cdef Py_ssize_t depth  # in use
    cdef SharedNode shared
    cdef Root root
    cdef ThreadFlags flags
    cdef Judge judge
    cdef Workspace workspace
    cdef Node* shortlist  # a scratch child that has only witnesses
    cdef Target target
    cdef Want want  # of every itemset that is met
    cdef Want reported_want  # of those that are reported
    cdef double floor  # no itemset with a smaller mean is frequent, rounding included
    cdef Py_ssize_t least_count  # the fewest certain rows that are frequent; 0 if that is no count
    cdef Py_ssize_t stride  # only one in so many of the root's columns is visited, for a sample
    cdef readonly Reporter reporter
    cdef readonly double share_done  # of the pairs of the root's columns

    def __init__(self, Root root not None, query, str output, ThreadFlags flags not None):
        self.root, self.flags = root, flags
        self.judge.meter.stop = &flags.stop
        self.target = {"frequent": FREQUENT, "closed": CLOSED, "maximal": MAXIMAL}[query.target]
        self.stride = query.stride
        self.reporter = Reporter(query, output != "count")
        self.reported_want = {"count": DECISION, "support": SUPPORT, "all": FREQUENTNESS}[output]
        self.want = self.reported_want
        if self.target == MAXIMAL:  # most frequent itemsets will not be reported
            self.want = DECISION
        elif self.target == CLOSED:  # supports must be compared, even for a count
            self.want = max(self.want, SUPPORT)
        self.narrow(query)
        self.frames = <Frame*>extend(&self.frame_memory, sizeof(Frame))
        self.n_frames = 1
        self.shortlist = new_node()

    def __dealloc__(self):
        cdef Py_ssize_t level
        for level in range(1, self.n_frames):
            free_node(self.frames[level].node)
        free_node(self.shortlist)
        release(&self.frame_memory)
        release_judge(&self.judge)
        release_workspace(&self.workspace)

    def narrow(self, query):
        """Take a new threshold from the query, as top-k raises it. It must not have fallen."""
        cdef Criterion criterion = query.criterion
        self.judge.threshold = criterion.threshold
        self.floor = with_margin(criterion.threshold.mean_floor, self.root.n_rows)
        if counts_certain_rows(&criterion.threshold):
            self.least_count = <Py_ssize_t>ceil(criterion.least_support)
        self.reporter.narrow(query)

    @property
    def met_small_variance(self):
        return self.judge.met_small_variance

    @property
    def idle(self):
        return self.depth == 0 and self.reporter.depth == 0

    def assign(self, SharedNode shared not None, Py_ssize_t start, Py_ssize_t stop):
        """Give an idle walker a branch to visit: the children of a range of a node's columns."""
        self.shared = shared
        self.frames[0].node = shared.node
        self.push(start, stop)

    def visit_root(self):
        """Report the root's own itemset, which no visit to a column would reach."""
        cdef Node* node = self.root.node
        cdef Column column
        if self.root.n_rows == 0 or node.n_items + node.n_folded == 0:
            return
        cdef Vector vector = plain_vector(&self.root.rows.weights[0], self.root.n_rows)
        with nogil:
            begin_work(&self.judge.meter, False)
            kernels.measure(&vector, &column)
            if self.passes(&vector, &column, max(self.want, self.reported_want)) and (
                self.target == FREQUENT
                or self.try_witnesses(node, 0, &column.stats, self.floor) == UNBEATEN
            ):
                self.report(node, &column.stats)

    def advance(self, double work, Py_ssize_t most_held):
        """Walk on for a while.

        It stops when it is idle, has done `work` rough cycles, holds most_held itemsets, or could
        give part of its work to a thread that wants some.
        """
        cdef Frame* frame
        with nogil:
            begin_work(&self.judge.meter, may_flush_denormals(&self.judge.threshold))
            try:
                while self.judge.meter.work < work and self.reporter.n_held < most_held:
                    if self.reporter.depth:
                        self.continue_family()
                    elif self.depth == 0:
                        break
                    else:
                        frame = &self.frames[self.depth - 1]
                        if frame.next == frame.stop:
                            self.depth -= 1
                            continue
                        frame.next += 1
                        count_work(&self.judge.meter, tuning.CYCLES_PER_VISIT)
                        self.visit(frame.node, frame.next - 1)
                    if read_flag(&self.flags.work_wanted) and self.level_to_split() >= 0:
                        break
            finally:
                end_work(&self.judge.meter)

    cdef int visit(self, const Node* parent, Py_ssize_t a) except -1 nogil:
        """Report the parent's itemset with the item of column a, if it is wanted; then descend."""
        cdef Column pivot = parent.columns[a]
        cdef Vector vector
        # Other nodes have judged their tails. The root leaves that to whichever thread comes.
        if parent == self.root.node:
            self.share_done += (2.0 * a + 1) / parent.n_tail / parent.n_tail
            if pivot.stats.mean < self.floor or a % self.stride != self.stride // 2:
                return 0
            read_column(parent, &pivot, &self.workspace.vector, &vector)
            if not self.passes(&vector, &pivot, self.want):
                return 0

        # The limits on length, and top-k's cut, may rule out the child or all its extensions.
        cdef Py_ssize_t limit = self.reporter.length_limit(pivot.stats.support)
        cdef Py_ssize_t length = parent.n_items + 1
        if length > limit or length + parent.n_folded + a < self.reporter.min_len:
            return 0
        cdef Node* child = self.start_child(parent, pivot.item)
        cdef bint extends = a > 0 and length < limit
        if self.reporter.has_only_ties(length, pivot.stats.support):
            if self.all_are_past_cut(child, parent.columns, a):
                return 0
        elif extends and self.reporter.has_only_ties(length + 1, pivot.stats.support):
            extends = not self.all_are_past_cut(child, parent.columns, a)
        if self.target == FREQUENT and not extends:
            return self.report(child, &pivot.stats)

        cdef Standing standing
        if a < parent.lattice.width:
            project_lattice(parent, a, self.floor, child)
            standing = self.settle_tail(child, &pivot.stats, UNBEATEN)
        else:
            standing = self.build(parent, a, &pivot.stats, extends, child)
        if self.n_lacking(child) > child.n_tail or standing == SUBTREE_BEATEN:
            return 0
        if standing == UNBEATEN:
            if self.want < self.reported_want:  # the pivot's stats are still incomplete
                read_column(parent, &pivot, &self.workspace.vector, &vector)
                self.passes(&vector, &pivot, self.reported_want)
            self.report(child, &pivot.stats)
        if child.n_tail:
            self.descend(child, &pivot.stats)
        return 0

    # ---- Step 1: building the child

    cdef Node* start_child(self, const Node* parent, int32_t item) except NULL nogil:
        """Return the next frame's node, with the parent's items and this one, and no tail yet.

        Its `items` and its `folded` each have room for all of the parent's tail.
        """
        cdef Node* child = self.frames[self.depth].node
        cdef Py_ssize_t i, room = parent.n_items + parent.n_folded + parent.n_tail
        child.items = <int32_t*>reserve(&child.memory.items, 2 * room * sizeof(int32_t))
        child.folded = child.items + room
        insert_item(parent.items, parent.n_items, item, child.items)
        child.n_items, child.n_folded, child.n_tail = parent.n_items + 1, parent.n_folded, 0
        child.lattice.width, child.stop_pivot = 0, self.frames[self.depth - 1].stop
        for i in range(parent.n_folded):
            child.folded[i] = parent.folded[i]
        return child

    cdef Standing build(
        self, const Node* parent, Py_ssize_t a, const Stats* stats, bint extends, Node* child
    ) except FAILED nogil:
        """Give the child of column a its frequent tail, if it `extends`, and return its standing.

        `stats` are the child's. If it gets no tail, the columns before a are witnesses too.
        """
        cdef Request request = Request(
            extends=extends, witnesses=self.target != FREQUENT, measures=True, floor=self.floor,
            witness_floor=0, stamps=NULL, stamp=0, is_last=self.has_only_leaves(child),
        )
        if parent.is_certain and self.least_count:
            # A mean is then a whole number, and is the support. So a floor lies half a row under
            # the count that is needed.
            request.floor = self.least_count - 0.5
            request.witness_floor = stats.mean - 0.5 if self.target == CLOSED else request.floor
        else:
            request.witness_floor = self.floor_to_beat(stats)
        cdef WorkMeter* meter = &self.judge.meter
        cdef Standing standing = UNBEATEN
        if parent.layout == SPARSE:  # one scan finds the tail and the witnesses together
            project_rows(parent, a, stats.mean, &request, &self.workspace, meter, child)
            standing = self.try_witnesses(child, child.n_tail, stats, request.witness_floor)
            return self.settle_tail(child, stats, standing)

        # A witness may spare building the child, so witnesses come first. But an itemset with a
        # frequent tail is not maximal. There only perfect witnesses come first, and the others are
        # tried afterwards if need be.
        cdef Py_ssize_t first = a if extends else 0
        cdef bint tail_first = self.target == MAXIMAL and extends
        if tail_first:
            standing = self.try_siblings(parent, a, stats, a, stats.mean * (1 - SCREENING_SLACK))
        elif request.witnesses:
            standing = self.try_siblings(parent, a, stats, first, request.witness_floor)
        if standing == SUBTREE_BEATEN or not extends:
            return standing
        if self.counts_rows(parent):
            project_bits(
                parent, a, <Py_ssize_t>stats.mean, self.least_count, request.witnesses, meter, child
            )
        else:
            project_columns(parent, a, stats.mean, &request, &self.workspace, meter, child)
        standing = self.settle_tail(child, stats, standing)
        if self.counts_rows(parent) and child.n_tail:
            drop_absent_rows(child, meter)
        if tail_first and standing == UNBEATEN:
            return self.try_siblings(parent, a, stats, a, request.witness_floor)
        return standing

    cdef inline bint counts_rows(self, const Node* node) noexcept nogil:
        """Return whether every support below the node is a plain count."""
        return node.layout == BITS and self.least_count > 0

    cdef inline Py_ssize_t n_lacking(self, const Node* node) noexcept nogil:
        """Return how many items the node's itemset, with its folded ones, is short of min_len."""
        return self.reporter.min_len - node.n_items - node.n_folded

    cdef inline bint has_only_leaves(self, const Node* node) noexcept nogil:
        """Return whether the node's children will be reported without being built."""
        return self.target == FREQUENT and node.n_items + 1 >= self.reporter.max_len

    # ---- Step 2: judging its tail

    cdef Standing settle_tail(
        self, Node* node, const Stats* stats, Standing standing
    ) except FAILED nogil:
        """Fold the tail's perfect columns, and keep and sort the other frequent ones.

        `stats` are the node's, and `standing` is what its witnesses gave. Return its standing by
        those and by its tail together.
        """
        if standing == SUBTREE_BEATEN or node.n_tail == 0:
            return standing
        if self.n_lacking(node) > 1:
            keep_for_length(node, self.n_lacking(node), &self.judge, &self.workspace)
        cdef Py_ssize_t c, n_kept = 0
        cdef Column* column
        cdef Vector vector = plain_vector(NULL, 0)
        cdef bint is_counted, beaten = False
        for c in range(node.n_tail):
            column = &node.columns[c]
            is_counted = node.is_certain and column.stats.variance == 0
            if not is_counted and node.layout != LATTICE:
                read_column(node, column, &self.workspace.vector, &vector)
            if is_perfect(node, column, vector) and not (
                has_rival(node, column.item, 0, n_kept, &self.judge.meter)
                or has_rival(node, column.item, c, node.n_columns, &self.judge.meter)
            ):
                self.fold(node, column.item)
            elif self.is_frequent_in(node, &vector, column):
                if self.target != FREQUENT:
                    beaten |= self.reaches(column.stats.support, self.support_to_beat(stats))
                if n_kept < c:
                    node.columns[n_kept] = column[0]
                n_kept += 1
        cut_tail(node, n_kept)
        # A sparse node's columns must stay in the order in which its rows name them.
        if node.layout != SPARSE and (self.cuts_ties() or not self.has_only_leaves(node)):
            sort_tail(node)
        return BEATEN if beaten else standing

    cdef inline int is_frequent_in(
        self, const Node* node, const Vector* vector, Column* column
    ) except -1 nogil:
        """Do as `passes` for a column of the node's tail, which in a lattice has no vector."""
        if node.layout != LATTICE:
            return self.passes(vector, column, self.want)
        return is_frequent_in_lattice(
            &node.lattice, column, self.want, &self.judge, &self.workspace.vector
        )

    cdef inline int passes(self, const Vector* vector, Column* column, Want want) except -1 nogil:
        """Return whether a measured column is frequent, and write what is wanted of its stats."""
        if column.stats.variance == 0 and self.least_count:
            column.stats.support, column.stats.frequentness = column.stats.mean, 1
            return column.stats.mean >= self.least_count
        count_work(
            &self.judge.meter, tuning.CYCLES_PER_VERDICT + vector.n // tuning.ROWS_JUDGED_PER_CYCLE
        )
        return is_frequent(&self.judge, vector, column, self.judge.threshold.min_count, want)

    cdef inline void fold(self, Node* node, int32_t item) noexcept nogil:
        """Take in a perfect item, which changes no probability below the node, with no branch."""
        if self.target == FREQUENT:
            node.folded[node.n_folded] = item
            node.n_folded += 1
        else:  # every closed or maximal set below the node holds it
            insert_item(node.items, node.n_items, item, node.items)
            node.n_items += 1

    # ---- Step 3: witnesses, for closed and maximal sets

    cdef inline double support_to_beat(self, const Stats* stats) noexcept nogil:
        """Return the support with which a superset beats the itemset that has these stats."""
        return stats.support if self.target == CLOSED else self.judge.threshold.min_count

    cdef inline double floor_to_beat(self, const Stats* stats) noexcept nogil:
        """Return a mean under which no superset can have that support."""
        if self.target != CLOSED:
            return self.floor
        cdef double least = least_mean_with_same_support(&self.judge.threshold, stats)
        return max(self.floor, with_margin(least, self.root.n_rows))

    cdef inline bint reaches(self, double support, double level) noexcept nogil:
        """Return whether a support is at least `level`, or ties with it."""
        return support >= least_tying_support(&self.judge.threshold, level)

    cdef Standing try_siblings(
        self, const Node* parent, Py_ssize_t a, const Stats* stats, Py_ssize_t first, double floor
    ) except FAILED nogil:
        """Try the parent's columns from `first` on as witnesses against the child of column a.

        The child need not be built. Witnesses that would leave it a mean under `floor` are skipped.
        Where supports are counts, any other witness beats it, and no verdict is needed.
        """
        cdef WorkMeter* meter = &self.judge.meter
        cdef Py_ssize_t least, count = <Py_ssize_t>stats.mean, stop = parent.n_columns
        cdef int pivot = <int>a
        if self.counts_rows(parent):
            least = max(<Py_ssize_t>floor + 1, self.least_count)
            if not is_beaten(parent, &pivot, 1, count, first, least, &self.workspace, meter):
                return UNBEATEN
            return beaten_by_perfect(parent) if least == count else BEATEN
        cdef Standing standing = UNBEATEN
        if self.target == MAXIMAL and floor == self.floor:  # try a few first
            stop = min(stop, first + tuning.LIKELIEST_WITNESSES)
        while first < stop and standing == UNBEATEN:
            shortlist_witnesses(parent, a, stats.mean, first, stop, floor, meter, self.shortlist)
            standing = self.try_witnesses(self.shortlist, 0, stats, floor)
            first, stop = stop, parent.n_columns
        return standing

    cdef Standing try_witnesses(
        self, const Node* node, Py_ssize_t first, const Stats* stats, double floor
    ) except FAILED nogil:
        """Try the node's own columns, from `first` on, as witnesses against its itemset.

        It goes on after one has beaten it, in search of a perfect one.
        """
        cdef Standing standing = UNBEATEN
        cdef Py_ssize_t c
        cdef Column column
        cdef Vector vector
        for c in range(first, node.n_columns):
            if node.columns[c].stats.mean < floor:  # so far only an upper bound
                continue
            column = node.columns[c]
            read_column(node, &column, &self.workspace.vector, &vector)
            if is_perfect(node, &column, vector):
                return beaten_by_perfect(node)
            if standing == UNBEATEN and column.stats.mean >= floor and is_frequent(
                &self.judge, &vector, &column, self.support_to_beat(stats), DECISION
            ):
                standing = BEATEN
                # Only a perfect witness could show more, so look for no others.
                floor = max(floor, node.mass * (1 - SCREENING_SLACK))
        return standing

    # ---- Step 4: reporting and descending

    cdef inline int report(self, const Node* node, const Stats* stats) except -1 nogil:
        """Report the node's family: its itemset, with any subset of its folded items."""
        return self.reporter.report(node.items, node.n_items, node.folded, node.n_folded, stats)

    cdef int continue_family(self) except -1 nogil:
        """Write out more of the family that was reported last, which may be vast."""
        self.reporter.continue_family(tuning.FAMILY_STEPS)
        cdef Py_ssize_t length = self.reporter.base_len + self.reporter.depth
        return count_work(&self.judge.meter, tuning.FAMILY_STEPS * tuning.CYCLES_PER_ITEM * length)

    cdef int descend(self, Node* node, const Stats* stats) except -1 nogil:
        """Push a frame for the node's tail, less whatever can be settled without a visit."""
        cdef Py_ssize_t first = 0
        cdef double highest = self.highest_support_below(node, stats)
        if highest < self.reporter.least_support:
            return 0
        if self.target != FREQUENT:
            first = self.skip_beaten(node, stats, self.reporter.length_limit(highest))
            if first:
                return self.push(first, node.n_tail) if first < node.n_tail else 0
        if self.cuts_ties():
            if self.has_only_ties_below(node, highest):
                if self.all_are_past_cut(node, node.columns, node.n_tail):
                    return 0
                sort_tail_by_item(node)
        elif self.counts_rows(node):
            first = report_lattice(
                node, self.target, self.least_count, self.reporter, &self.workspace,
                &self.judge.meter,
            )
        if self.root.has_certain_items and node.layout == DENSE and self.target == FREQUENT:
            tabulate(
                node, self.floor, self.reporter.max_len - node.n_items, &self.workspace.indices,
                &self.judge.meter,
            )
        return self.push(first, node.n_tail)

    cdef int push(self, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Begin to visit these columns of the next frame's node. Its children get the one after."""
        self.frames[self.depth].next, self.frames[self.depth].stop = start, stop
        self.depth += 1
        if self.depth == self.n_frames:
            self.frames = <Frame*>extend(&self.frame_memory, (self.depth + 1) * sizeof(Frame))
            self.frames[self.depth].node = new_node()
            self.n_frames += 1
        cdef Node* child = self.frames[self.depth].node
        child.sibling_bounds.stop = child.sibling_means.n = 0  # they were for another parent
        return 0

    cdef double highest_support_below(self, const Node* node, const Stats* stats) except -1 nogil:
        """Return an upper bound on the supports of the node's descendants that reach min_len."""
        cdef Column column
        cdef Vector vector
        if self.n_lacking(node) > 1 and read_extreme(
            node, self.n_lacking(node), HIGHEST, &self.judge, &self.workspace, &column, &vector
        ):
            return column.stats.support if self.passes(&vector, &column, SUPPORT) else 0
        return stats.support

    cdef Py_ssize_t skip_beaten(
        self, Node* node, const Stats* stats, Py_ssize_t max_len
    ) except -1 nogil:
        """Return how many of the tail's first columns need no visit, as harmless.pxd explains.

        If the node with its whole tail beats it, that longest itemset beats all those between. The
        node then becomes that itemset, and is reported unless a witness beats it.
        """
        cdef double support = self.support_to_beat(stats)
        cdef Column column
        cdef Vector vector
        cdef bint tail_is_harmless = (
            node.layout != SPARSE
            and node.n_tail >= tuning.SHORTEST_TAIL_TO_LOOK_AHEAD
            and is_antimonotone(&self.judge.threshold)  # or it says nothing of the sets between
            and self.reaches(node.columns[node.n_tail - 1].stats.support, support)
            and read_whole_tail(node, self.floor_to_beat(stats), &self.workspace, &column, &vector)
            and is_frequent(&self.judge, &vector, &column, support, DECISION)
        )
        if not tail_is_harmless or tail_holds_rivals(node, &self.judge.meter):
            return first_to_visit(
                node, stats, max_len - node.n_items, support, tail_is_harmless, &self.judge,
                &self.workspace,
            )
        self.passes(&vector, &column, max(self.want, self.reported_want))
        absorb_tail(node, vector.x, column.stats.mean, &self.judge.meter)
        cdef double floor = self.floor_to_beat(&column.stats)
        if self.try_witnesses(node, 0, &column.stats, floor) == UNBEATEN:
            qsort(node.items, node.n_items, sizeof(int32_t), compare_items)
            self.report(node, &column.stats)
        return 1  # of a tail that is now empty

    # ---- Top-k's ties. Billions of itemsets may have the support of the k-th best, the cut.
    # Only those that come before it, by length and then by items, are wanted.

    cdef inline bint cuts_ties(self) noexcept nogil:
        """Return whether top-k wants only some of the itemsets that reach the threshold."""
        return self.reporter.most_per_family > 0

    cdef int has_only_ties_below(self, const Node* node, double highest) except -1 nogil:
        """Return whether all that top-k may want below the node has the cut's support and length.

        `highest` bounds the supports there.
        """
        cdef Py_ssize_t n_missing = self.reporter.last.shape[0] - node.n_items
        cdef Column column
        cdef Vector vector
        if n_missing < 2 or highest > self.reporter.highest_tie:  # with 1, `visit` checks each
            return False
        if self.reporter.last.shape[0] == self.reporter.min_len:
            return True
        # No shorter itemset is closed if any n_missing of the tail leave the support as it is.
        return (
            self.target == CLOSED
            and not tail_holds_rivals(node, &self.judge.meter)
            and read_extreme(
                node, n_missing, LOWEST, &self.judge, &self.workspace, &column, &vector
            )
            and is_frequent(&self.judge, &vector, &column, highest, DECISION)
        )

    cdef int all_are_past_cut(
        self, Node* node, const Column* tail, Py_ssize_t n_tail
    ) except -1 nogil:
        """Return whether the node's itemset comes after the cut, however it grows to that length.

        It may grow by its folded items and by those of `tail`. The lowest of the tail are written
        behind the folded items, where `start_child` left room.
        """
        cdef Py_ssize_t n_missing = self.reporter.last.shape[0] - node.n_items
        cdef Py_ssize_t n = first_items(node, tail, n_tail, n_missing, node.folded + node.n_folded)
        return self.reporter.all_are_past_cut(
            node.items, node.n_items, node.folded, node.n_folded + n
        )

    # ---- Giving work to other threads and processes

    cdef Py_ssize_t level_to_split(self) noexcept nogil:
        """Return the shallowest frame that has children to spare, or -1."""
        cdef Py_ssize_t level
        for level in range(self.depth):
            # The deepest frame keeps one, so that this walker is not left idle.
            if self.frames[level].stop - self.frames[level].next > (level == self.depth - 1):
                return level
        return -1

    def split(self):
        """Give away half of the shallowest unvisited children as a branch, or return None.

        Their node becomes shared, and nothing is copied. So do the finished nodes above it, whose
        columns it borrows.
        """
        cdef Py_ssize_t _level, split_level = self.level_to_split()
        cdef SharedNode shared
        if split_level < 0:
            return None
        for _level in range(split_level):  # the walk never returns to these frames
            shared = SharedNode()
            shared.node = self.frames[1].node
            shared.ancestors = (*(self.shared.ancestors or ()), self.shared)
            self.shared = shared
            self.n_frames -= 1
            self.depth -= 1
            memmove(self.frames, self.frames + 1, self.n_frames * sizeof(Frame))
        cdef Py_ssize_t stop = self.frames[0].stop
        self.frames[0].stop = (self.frames[0].next + stop) // 2
        return self.shared, self.frames[0].stop, stop

    def unvisited(self):
        """Return (items, folded, tail, the first column to visit) for each frame with work left."""
        cdef Py_ssize_t level, i
        cdef Frame frame
        rest = []
        for level in range(self.depth):
            frame = self.frames[level]
            if frame.next < frame.stop:
                rest.append((
                    [frame.node.items[i] for i in range(frame.node.n_items)],
                    [frame.node.folded[i] for i in range(frame.node.n_folded)],
                    [frame.node.columns[i].item for i in range(frame.stop)],
                    frame.next,
                ))
        return rest


cdef inline Standing beaten_by_perfect(const Node* node) noexcept nogil:
    """Return the standing that a perfect witness gives. Without rivals, it beats all below too."""
    return SUBTREE_BEATEN if node.spans == NULL else BEATEN
