--  The kernel hooks of seb_reasoning. Link with libseb_reasoning_ffi.
--
--  Any task may call the hooks, but none while another calls Open or Close.

with Interfaces;

package L1_Integration is

   --  A call was refused. The exception's message says why.
   Reasoning_Error : exception;

   subtype Number is Interfaces.Unsigned_64;

   --  Any bytes, compared byte for byte.
   subtype Hash is String;

   subtype Trace_Id is String (1 .. 64);
   subtype Key is String (1 .. 64);

   --  Opens a data directory, and makes it if it is missing.
   procedure Open (Data_Dir : String);

   --  Does nothing if no directory is open.
   procedure Close;

   --  Each hook records a sealed trace, and returns once it is on disk.
   --  A failed check is recorded in the trace, and raises nothing.
   procedure On_Kernel_Append (Offset : Number; Event_Hash : Hash);
   procedure On_Kernel_Commit (Offset : Number; Tip_Hash : Hash);
   procedure On_Kernel_Rotate (Segment_Id : Number; Prev_Hash : Hash);

   --  The same, for a caller that wants the trace's id.
   function On_Kernel_Append (Offset : Number; Event_Hash : Hash) return Trace_Id;
   function On_Kernel_Commit (Offset : Number; Tip_Hash : Hash) return Trace_Id;
   function On_Kernel_Rotate (Segment_Id : Number; Prev_Hash : Hash) return Trace_Id;

   --  The key that others must trust to import these traces.
   function Public_Key return Key;

   --  A sealed trace as one line of JSON.
   function Bundle (Id : Trace_Id) return String;

end L1_Integration;
